"""Trees that stand in for the model: its outputs, as its inputs gave them in the baseline.

The trees are prepared arrays of whole numbers, so a replay is exact and needs no other library.
For each feature, value and tree, a word has a bit for each leaf that the value can reach. The one
bit that is left by all of a row's features is its leaf (as in QuickScorer, Lucchese et al. 2015).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.contracts.spelling import category
from driftseal.detectors.bins import cuts_below
from driftseal.rows import layout
from driftseal.rows.coded import CodedRows
from driftseal.rows.column import Mask, Places, Texts
from driftseal.rows.values import one_chunk

Floats = NDArray[np.float64]

CODES = 64  # of one feature
NO_VALUE = CODES - 1
LEAVES = 16
UNITS = 2**20  # of a leaf's value, in the outputs' spread
LARGEST = 1e100  # keeps sums of outputs finite

_LEAST_EXPLAINED = 0.3


@dataclass(frozen=True)
class Coding:
    """One feature's values as small numbers, by cuts or by a list of categories."""

    column: str
    cuts: Floats
    categories: list[str]

    @property
    def is_text(self) -> bool:
        return self.column.startswith(layout.categorical(""))

    def codes(self, rows: CodedRows, places: Places | slice) -> Places:
        """An unlisted category follows the listed ones."""
        if self.is_text:
            listed = rows.texts(self.column).at(places).like(self._listed)
            return np.minimum(listed.codes, len(self.categories))
        values = rows.numbers(self.column)[places]
        return np.where(np.isfinite(values), cuts_below(values, self.cuts), NO_VALUE)

    @cached_property
    def _listed(self) -> Texts:
        return Texts.listing(self.categories)


@dataclass(frozen=True)
class Targets:
    """The outputs as numbers: the score, some classes' probabilities, or some labels as 0 and 1."""

    column: str
    names: list[str]

    def of(self, rows: CodedRows) -> Floats:
        """A row for each target. NaN where a row has no usable output."""
        if self.column not in rows.columns:
            return np.full((len(self.names), rows.count), np.nan)
        if self.column == layout.LABEL:
            labels = rows.texts(self.column).like(Texts.listing(self.names))
            return np.where(labels.codes == np.arange(len(self.names))[:, None], 1.0, 0.0)
        values = rows.numbers(self.column)[None] if self.column == layout.SCORE else self._of(rows)
        return np.where(np.isfinite(values).all(axis=0), values.clip(-LARGEST, LARGEST), np.nan)

    def in_words(self, target: int) -> str:
        name = self.names[target]
        if self.column == layout.LABEL:
            return f"share of “{category(name)}”"
        return "score" if self.column == layout.SCORE else f"probability of class {name}"

    def _of(self, rows: CodedRows) -> Floats:
        lists = one_chunk(rows.columns[self.column])
        values = np.append(pc.list_flatten(lists).to_numpy(zero_copy_only=False), np.nan)
        lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
        classes = np.array(self.names, np.intp)[:, None]
        chosen: Floats = values[
            np.where(classes < lengths, lengths.cumsum() - lengths + classes, -1)
        ]
        return chosen


class Surrogate:
    """What `learning.learn` prepared. Outputs and predictions are in units of the outputs' spread:
    the mean distance between the outputs of two rows of the baseline."""

    def __init__(self, arrays: dict[str, NDArray[Any]]) -> None:
        self._targets = Targets(str(arrays["output"]), arrays["targets"].tolist())
        self._centres = arrays["centres"]
        self._spread = float(arrays["spread"])
        self.explained = float(arrays["explained"])
        """The share of the outputs' variance that it explains, on held-out rows."""
        self.usual_error = float(arrays["usual_error"])
        self.codings: dict[str, Coding] = {}
        for at, column in enumerate(arrays["columns"].tolist()):
            cuts = arrays["cuts"][at]
            categories = arrays["categories"][at, : arrays["listed"][at]].tolist()
            self.codings[column] = Coding(column, cuts[np.isfinite(cuts)], categories)
        self.reachable = dict(zip(self.codings, arrays["reachable"], strict=True))
        self.is_familiar = dict(zip(self.codings, arrays["familiar"], strict=True))
        self._leaves = arrays["leaves"]  # by target, tree and leaf

    @property
    def is_usable(self) -> bool:
        return self.explained >= _LEAST_EXPLAINED

    def outputs(self, rows: CodedRows) -> Floats:
        """The model's own, by target and row."""
        outputs: Floats = (self._targets.of(rows) - self._centres[:, None]) / self._spread
        return outputs

    def at_leaves(self, words: NDArray[np.uint16]) -> Floats:
        """By target and row. `words` has each row's leaf in each tree, as one bit."""
        targets, trees, _ = self._leaves.shape
        places = np.bitwise_count(words - np.uint16(1)) + np.arange(targets * trees) * LEAVES
        values = self._leaves.take(places).reshape(len(words), targets, trees)
        sums: Floats = values.sum(axis=2).T / UNITS
        return sums

    def all_leaves(self, rows: int) -> NDArray[np.uint16]:
        return np.full((rows, self._leaves.size // LEAVES), 2**LEAVES - 1, np.uint16)


SurrogateSource = Callable[[], Surrogate | None]
"""Learning waits until a finding needs it. None for a baseline with nothing to learn from."""


class Prediction:
    """What the surrogate gives some rows, as they are or with one feature changed."""

    def __init__(self, surrogate: Surrogate, rows: CodedRows, places: Places) -> None:
        self._surrogate = surrogate
        self.places = places
        self.codes = {name: own.codes(rows, places) for name, own in surrogate.codings.items()}
        self._reachable = {
            name: surrogate.reachable[name].take(codes, axis=0)
            for name, codes in self.codes.items()
        }
        self.outputs = self._predict(self._reachable)

    @property
    def is_familiar(self) -> Mask:
        """The rows whose every value is of a kind that the baseline has."""
        familiar = np.ones(len(self.places), bool)
        for name, codes in self.codes.items():
            familiar &= self._surrogate.is_familiar[name][codes]
        return familiar

    def with_codes(self, column: str, codes: Places) -> Floats:
        changed = self._surrogate.reachable[column].take(codes, axis=0)
        return self._predict(self._reachable | {column: changed})

    def _predict(self, reachable: dict[str, NDArray[np.uint16]]) -> Floats:
        words = self._surrogate.all_leaves(len(self.places))
        for own in reachable.values():
            words &= own
        return self._surrogate.at_leaves(words)
