"""Fits the surrogate to a baseline's inputs and outputs with LightGBM, and keeps it as arrays."""

import logging
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.checks.causes.surrogate import CODES, LEAVES, NO_VALUE, UNITS, Coding, Targets
from driftseal.checks.check import Arrays
from driftseal.rows import layout
from driftseal.rows.behaviour import OF_RESPONSES
from driftseal.rows.coded import CodedRows
from driftseal.rows.column import Places

log = logging.getLogger(__name__)

Floats = NDArray[np.float64]
_Node = dict[str, Any]
_Leaf = tuple[float, NDArray[np.bool_]]  # its value, and the codes of each feature that reach it

_FEWEST_ROWS = 100
_MOST_ROWS = 20_000
_HELD_OUT = 5  # one row in so many
_TREES = 64
_TREES_TO_CHOOSE_BY = 16
_MOST_FEATURES = 32
_LEAST_GAIN_SHARE = 0.0005  # a feature with less only fits noise, and would slow each prediction
_MOST_TARGETS = 5
_MOST_CLASSES = 1_000
_FAMILIAR_ROWS = 3
_SETTINGS = {
    "objective": "regression",
    "num_leaves": LEAVES,
    "learning_rate": 0.25,
    "min_data_in_leaf": 10,
    "min_data_in_bin": 1,
    "min_data_per_group": 10,
    "cat_smooth": 5,
    "use_missing": False,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}


def learn(reference: CodedRows) -> Arrays:
    """The arrays of a `Surrogate`. Empty without features, or without enough outputs that vary."""
    targets = targets_of(reference)
    kinds = (layout.numeric(""), layout.categorical(""))
    inputs = set(reference.columns) - OF_RESPONSES
    columns = sorted(name for name in inputs if name.startswith(kinds))
    if targets is None or not columns or reference.count < _FEWEST_ROWS:
        return {}
    outputs = targets.of(reference)
    places = reference.sample(_MOST_ROWS, ~np.isnan(outputs[0]))
    outputs = outputs[:, places]
    if len(places) < _FEWEST_ROWS:
        return {}
    spread = sum(mean_distance(np.sort(each)) for each in outputs)
    if not spread > 0:
        return {}
    centres = outputs.mean(axis=1)
    codings = [_coding(reference, column, places) for column in columns]
    try:
        trees = _Forest(codings, reference, places, (outputs - centres[:, None]) / spread).arrays()
    except (ImportError, OSError) as error:  # LightGBM needs the system's OpenMP library
        log.warning("impact is not estimated, because LightGBM cannot be loaded: %s", error)
        return {}
    scale = {
        "output": targets.column,
        "targets": targets.names,
        "centres": centres,
        "spread": spread,
    }
    return trees | {key: np.array(value) for key, value in scale.items()}


def mean_distance(ordered: Floats) -> float:
    """Between two of the sorted values, drawn at random: Gini's mean difference."""
    count = len(ordered)
    below = np.arange(1, count)
    return float((np.diff(ordered) * below * (count - below)).sum() * 2 / max(1, count) ** 2)


def targets_of(reference: CodedRows) -> Targets | None:
    """The output that says most. One of two classes says all that the other does."""
    if layout.SCORE in reference.columns:
        return Targets(layout.SCORE, [layout.SCORE])
    if layout.PROBABILITIES in reference.columns:
        lengths = pc.list_value_length(reference.columns[layout.PROBABILITIES]).fill_null(0)
        classes = min(int(np.bincount(lengths, minlength=1).argmax()), _MOST_CLASSES)
        if classes:
            names = [str(number) for number in range(classes)]
            some = CodedRows(reference.table.take(reference.sample(_MOST_ROWS // 10)))
            masses = np.nansum(Targets(layout.PROBABILITIES, names).of(some), axis=1)
            heaviest = [names[at] for at in np.argsort(-masses, kind="stable")]
            return Targets(layout.PROBABILITIES, _enough_of(heaviest))
    if layout.LABEL in reference.columns:
        return Targets(layout.LABEL, _enough_of(reference.texts(layout.LABEL).names))
    return None


def _enough_of(classes: list[str]) -> list[str]:
    return classes[:1] if len(classes) == 2 else classes[:_MOST_TARGETS]


def _coding(reference: CodedRows, column: str, places: Places) -> Coding:
    if column.startswith(layout.categorical("")):
        return Coding(column, np.zeros(0), reference.texts(column).names[:NO_VALUE])
    values = reference.numbers(column)[places]
    ordered = np.sort(values[np.isfinite(values)])
    distinct = np.unique(ordered)
    if not len(distinct):
        return Coding(column, distinct, [])
    # Half of the cuts are spread over the distinct values, for a column that is mostly one value.
    steps = np.arange(1, CODES // 2 - 1) / (CODES // 2 - 1)
    by_rows = distinct.searchsorted(ordered[(steps * len(ordered)).astype(np.intp)])
    by_values = ((steps - steps[0] / 2) * len(distinct)).astype(np.intp)
    after = np.unique([*by_rows, *by_values])
    after = after[after < len(distinct) - 1]
    # Cuts lie between values, so that the same value at another precision keeps its code.
    inner = distinct[after] / 2 + distinct[after + 1] / 2
    margin = distinct[-1] / 20 - distinct[0] / 20 + max(abs(distinct[0]), abs(distinct[-1])) / 1e3
    with np.errstate(over="ignore"):
        cuts = np.array([distinct[0] - margin - 1e-300, *inner, distinct[-1] + margin])
    return Coding(column, cuts[np.isfinite(cuts)], [])


class _Forest:
    def __init__(
        self, codings: list[Coding], reference: CodedRows, places: Places, outputs: Floats
    ) -> None:
        self._codings = codings
        self._codes = np.array([each.codes(reference, places) for each in codings], np.uint8).T
        self._outputs = outputs
        self._is_held_out = np.arange(len(places)) % _HELD_OUT == 0

    def arrays(self) -> Arrays:
        if len(self._codings) > _MOST_FEATURES:
            self._keep(self._useful(self._train(_TREES_TO_CHOOSE_BY), 0))
        models = self._train(_TREES)
        useful = self._useful(models, _LEAST_GAIN_SHARE)
        if len(useful) < len(self._codings):
            self._keep(useful)
            models = self._train(_TREES)
        return self._fit_figures(models) | self._tables(models) | self._coding_arrays()

    def _train(self, trees: int) -> list[Any]:
        import lightgbm  # noqa: PLC0415 (slow to import, and only a fit with outputs needs it)

        codes = self._codes[~self._is_held_out].astype(np.float32)
        texts = [at for at, coding in enumerate(self._codings) if coding.is_text]
        models = []
        for outputs in self._outputs:
            rows = lightgbm.Dataset(codes, outputs[~self._is_held_out], categorical_feature=texts)
            models.append(lightgbm.train(_SETTINGS, rows, trees))
        return models

    def _useful(self, models: list[Any], least_share: float) -> Places:
        gains = np.sum([model.feature_importance("gain") for model in models], axis=0)
        best = np.argsort(-gains, kind="stable")[:_MOST_FEATURES]
        return np.sort(best[gains[best] >= least_share * np.sum(gains)])

    def _keep(self, features: Places) -> None:
        self._codings = [self._codings[at] for at in features]
        self._codes = self._codes[:, features]

    def _fit_figures(self, models: list[Any]) -> Arrays:
        codes = self._codes[self._is_held_out].astype(np.float32)
        outputs = self._outputs[:, self._is_held_out]
        errors = outputs - [model.predict(codes, num_threads=1) for model in models]
        explained = 1 - (errors**2).mean() / max((outputs**2).mean(), 1e-12)
        return {
            "explained": np.array(round(max(0.0, explained), 4)),
            "usual_error": np.array(np.abs(errors).sum(axis=0).mean()),
        }

    def _tables(self, models: list[Any]) -> Arrays:
        features = len(self._codings)
        reachable = np.zeros((features, CODES, len(models), _TREES), np.uint16)
        leaves = np.zeros((len(models), _TREES, LEAVES), np.int64)
        for target, model in enumerate(models):
            roots = [tree["tree_structure"] for tree in model.dump_model()["tree_info"]]
            roots += [{"leaf_value": 0.0}] * (_TREES - len(roots))  # an exact fit ends early
            for tree, root in enumerate(roots):
                everything = np.ones((features, CODES), bool)
                for leaf, (value, reaches) in enumerate(_leaves(root, everything)):
                    leaves[target, tree, leaf] = round(value * UNITS)
                    reachable[:, :, target, tree] |= reaches * np.uint16(1 << leaf)
        counts = np.array([np.bincount(codes, minlength=CODES) for codes in self._codes.T])
        familiar = counts >= _FAMILIAR_ROWS
        for at, coding in enumerate(self._codings):
            if not coding.is_text and not familiar[at, NO_VALUE]:
                # The trees know nothing of a missing value, so it counts as the median.
                reachable[at, NO_VALUE] = reachable[at, int(np.median(self._codes[:, at]))]
        by_tree = reachable.reshape(features, CODES, -1)
        return {"reachable": by_tree, "leaves": leaves, "familiar": familiar}

    def _coding_arrays(self) -> Arrays:
        cuts = np.full((len(self._codings), CODES), np.inf)
        categories = np.full(cuts.shape, "", object)
        for at, coding in enumerate(self._codings):
            cuts[at, : len(coding.cuts)] = coding.cuts
            categories[at, : len(coding.categories)] = coding.categories
        return {
            "columns": np.array([coding.column for coding in self._codings]),
            "cuts": cuts,
            "categories": categories.astype(str),
            "listed": np.array([len(coding.categories) for coding in self._codings]),
        }


def _leaves(node: _Node, reaches: NDArray[np.bool_]) -> Iterator[_Leaf]:
    if "leaf_value" in node:
        yield node["leaf_value"], reaches
        return
    goes_left = np.zeros(CODES, bool)
    if node["decision_type"] == "==":
        goes_left[[int(code) for code in str(node["threshold"]).split("||")]] = True
    else:
        goes_left = np.arange(CODES) <= node["threshold"]
    for child, goes_there in (("left_child", goes_left), ("right_child", ~goes_left)):
        narrowed = reaches.copy()
        narrowed[node["split_feature"]] &= goes_there
        yield from _leaves(node[child], narrowed)
