"""How far a drift moves the model's outputs. No true label is used, so none of this is accuracy.

An impact is the mean distance by which a window's outputs moved, over the mean distance between
the outputs of two rows of the baseline. At 1, they are as far off as another request's would be.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftseal.checks.causes.learning import mean_distance
from driftseal.checks.causes.search import Marks
from driftseal.checks.causes.statements import OutputsMoved
from driftseal.checks.causes.subjects import RowValues
from driftseal.checks.causes.surrogate import (
    CODES,
    LARGEST,
    NO_VALUE,
    Coding,
    Prediction,
    Surrogate,
)
from driftseal.checks.histogram import Numbers
from driftseal.rows.coded import CodedRows
from driftseal.rows.column import Mask, Places, Texts

Floats = NDArray[np.float64]

_SAMPLE = 800
_REFERENCE_SAMPLE = 10_000
_FEWEST_ROWS = 20
_QUANTILES = (np.arange(200) + 0.5) / 200
_GOLDEN = (math.sqrt(5) - 1) / 2
_BEYOND_CHANCE = 3  # standard errors
_LEAST_UNEXPLAINED = 0.02
_ERROR_OF_A_MOVE = 1 / 3  # trees fall short of a move towards the edge of what they have seen
_MANY_UNFAMILIAR = 0.05


def rounded(impact: float) -> float:
    return round(min(1.0, max(0.0, impact)), 4)


def distance_moved(live: RowValues, reference: RowValues) -> float:
    """The impact of a change in an output itself: the least that its rows can have moved.

    A number that went missing, or came back, counts as moved by the whole spread.
    """
    if isinstance(live, Texts) or isinstance(reference, Texts):
        assert isinstance(live, Texts) and isinstance(reference, Texts)
        before = np.bincount(reference.codes, minlength=len(live.names)) / len(reference.codes)
        moved = np.abs(live.counts / len(live.codes) - before).sum() / 2
        return float(moved / max(1 - (before**2).sum(), moved, 1e-12))
    usable = [Numbers.of_ordered(own.ordered).observed for own in (live, reference)]
    sides = [own.clip(-LARGEST, LARGEST) for own in usable]
    gaps = abs(len(sides[0]) / len(live) - len(sides[1]) / len(reference))
    if not all(map(len, sides)):
        return gaps
    after, before = (own[(_QUANTILES * len(own)).astype(np.intp)] for own in sides)
    moved = np.abs(after - before).mean()
    return gaps + float(moved / max(mean_distance(sides[1]), moved, 1e-300))


class Residuals(NamedTuple):
    """The outputs of some rows against what their inputs predict."""

    source: OutputsMoved
    unexplained: float  # as an impact, over those rows
    scores: Floats  # each row's error, and NaN for those that were not predicted


class UsualCodes:
    """The share of the reference's rows that have each of the surrogate's codes."""

    def __init__(self, reference: CodedRows) -> None:
        self.reference = reference
        self._of_all_rows: dict[str, Floats] = {}

    def shares(self, coding: Coding, inside: Mask | None) -> Floats:
        if inside is not None and np.count_nonzero(inside) >= _FEWEST_ROWS:
            return self._count(coding, inside)
        if coding.column not in self._of_all_rows:
            self._of_all_rows[coding.column] = self._count(coding, None)
        return self._of_all_rows[coding.column]

    def _count(self, coding: Coding, inside: Mask | None) -> Floats:
        codes = coding.codes(self.reference, self.reference.sample(_REFERENCE_SAMPLE, inside))
        return np.bincount(codes, minlength=CODES) / len(codes)


class Impacts:
    """Of one window."""

    def __init__(self, surrogate: Surrogate, live: CodedRows, usual: UsualCodes) -> None:
        self._surrogate = surrogate
        self._live = live
        self._usual = usual
        self._in_all_rows: dict[str, float] = {}

    def of_input(self, column: str, inside: Marks | None) -> float:
        """Puts the slice's values of one feature back as in the reference, and predicts again."""
        if inside:
            return self._of_input(column, inside)
        if column not in self._in_all_rows:  # a feature's drift and its break both ask
            self._in_all_rows[column] = self._of_input(column, None)
        return self._in_all_rows[column]

    def _of_input(self, column: str, inside: Marks | None) -> float:
        coding = self._surrogate.codings.get(column)
        if coding is None:
            return 0.0
        prediction = self._predict(inside.live if inside else None)
        usual = self._usual.shares(coding, inside.reference if inside else None)
        codes = prediction.codes[column]
        repaired = _categories_as(codes, usual) if coding.is_text else _numbers_as(codes, usual)
        share = np.count_nonzero(inside.live) / self._live.count if inside else 1
        return float(share) * _mean_move(prediction, column, repaired)

    def of_shuffle(self, column: str) -> float:
        """If the feature's values were dealt to the rows at random."""
        if column not in self._surrogate.codings:
            return 0.0
        prediction = self._predict(None)
        return _mean_move(prediction, column, np.roll(prediction.codes[column], 1))

    def residuals(self, inside: Mask | None, moved: float) -> Residuals | None:
        """`moved` sums the impacts that the rows show. None if too few of them have outputs."""
        prediction = self._predict(inside)
        errors = self._outputs[:, prediction.places] - prediction.outputs
        distances = np.abs(errors).sum(axis=0)
        if np.count_nonzero(~np.isnan(distances)) < _FEWEST_ROWS:
            return None
        scores = np.full(self._live.count, np.nan)
        scores[prediction.places] = distances.round(9)
        is_familiar = prediction.is_familiar
        unexplained = self._unexplained(errors[:, is_familiar & ~np.isnan(distances)])
        if unexplained > _LEAST_UNEXPLAINED + _ERROR_OF_A_MOVE * moved:
            return Residuals(OutputsMoved(source="model"), unexplained, scores)
        if np.mean(~is_familiar) > _MANY_UNFAMILIAR:
            return Residuals(OutputsMoved(source="unfamiliar_inputs"), 0.0, scores)
        return Residuals(OutputsMoved(source="inputs"), 0.0, scores)

    def _unexplained(self, errors: Floats) -> float:
        """The errors' bias or their growth, whichever is greater, unless chance explains it."""
        rows = errors.shape[1]
        if rows < _FEWEST_ROWS:
            return 0.0
        distances = np.abs(errors).sum(axis=0)
        bias = np.abs(errors.mean(axis=1)).sum()
        excess = float(max(bias, distances.mean() - self._surrogate.usual_error))
        noise = errors.std(axis=1).sum() / math.sqrt(rows)
        return excess if excess > _BEYOND_CHANCE * noise else 0.0

    @cached_property
    def _outputs(self) -> Floats:
        return self._surrogate.outputs(self._live)

    @cached_property
    def _of_all_rows(self) -> Prediction:
        return Prediction(self._surrogate, self._live, self._live.sample(_SAMPLE))

    def _predict(self, inside: Mask | None) -> Prediction:
        if inside is None:
            return self._of_all_rows
        return Prediction(self._surrogate, self._live, self._live.sample(_SAMPLE, inside))


def _mean_move(prediction: Prediction, column: str, codes: Places) -> float:
    moves = prediction.with_codes(column, codes) - prediction.outputs
    return float(np.abs(moves).sum(axis=0).mean())


def _draws(shares: Floats, count: int) -> Places:
    """So many codes in these proportions, lowest first."""
    totals = shares.cumsum()
    codes: Places = totals.searchsorted((np.arange(count) + 0.5) / count * totals[-1])
    return codes


def _scattered(count: int) -> Places:
    """A fixed order of so many items, in which neighbours are far apart."""
    order: Places = (np.arange(count) * _GOLDEN % 1).argsort()
    return order


def _categories_as(codes: Places, usual: Floats) -> Places:
    """Changes as few rows as gives the usual shares."""
    counts = np.bincount(codes, minlength=CODES)
    surplus = counts - usual * len(codes)
    order = codes.astype(np.uint8).argsort(kind="stable")
    place_in_category = np.arange(len(codes)) - (counts.cumsum() - counts)[codes[order]]
    changed = order[place_in_category < surplus.round()[codes[order]]]
    repaired = codes.copy()
    repaired[changed] = _draws(np.maximum(-surplus, 0), len(changed))[_scattered(len(changed))]
    return repaired


def _numbers_as(codes: Places, usual: Floats) -> Places:
    """Gives each row the usual value of its rank. Rows are first lost or filled to the usual."""
    is_missing = codes == NO_VALUE
    usual_gaps = np.zeros(CODES)
    usual_gaps[:2] = 1 - usual[NO_VALUE], usual[NO_VALUE]
    stays_missing = _categories_as(is_missing.astype(np.intp), usual_gaps) == 1
    repaired = np.full(len(codes), NO_VALUE)
    kept = np.flatnonzero(~is_missing & ~stays_missing)
    by_rank = kept[codes[kept].astype(np.uint8).argsort(kind="stable")]
    repaired[by_rank] = _draws(usual[:NO_VALUE], len(kept))
    filled = np.flatnonzero(is_missing & ~stays_missing)
    repaired[filled] = _draws(usual[:NO_VALUE], len(filled))
    return repaired
