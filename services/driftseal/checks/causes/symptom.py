"""Which values of a feature became more common, and which rows are surest to be changed."""

import math
from abc import ABC, abstractmethod
from functools import cache

import numpy as np
from numpy.typing import NDArray

from driftseal.checks.causes.search import Marks
from driftseal.checks.causes.statements import Values
from driftseal.checks.causes.subjects import Subject
from driftseal.checks.features.result import (
    CategoryShareChanged,
    OutOfRange,
    ShareChanged,
    UnlistedValuesRose,
)
from driftseal.checks.histogram import Numbers
from driftseal.checks.statement import Statement
from driftseal.contracts.names import INVALID, MISSING
from driftseal.rows.column import Column, Floats, Mask, Texts

_QUANTILES = np.array([0.004, 0.015, 0.04, *np.arange(0.1, 0.95, 0.05), 0.96, 0.985, 0.996])
_TWO_ENDS_DISCOUNT = 0.8  # "60 or more" is simpler than "from 60 to under 90"
_SINGLE_VALUE_BONUS = 1.1
_STANDS_OUT = 4.5  # standard errors, as the best of many candidates
_LARGEST = 1e300  # keeps differences finite
_NAMED_NEW_VALUES = 3
_FEWEST_REFERENCE_ROWS = 20  # a slice with fewer is compared with the whole reference


class Symptom(ABC):
    """Of the rows of one slice. Its marks cover all rows."""

    values: Values | None
    marks: Marks
    strength: float
    """How far the values rose, in standard deviations of one row."""
    sizes: tuple[int, int]
    """The rows that were compared, of the window and of the reference."""

    @property
    def is_beyond_chance(self) -> bool:
        live, reference = self.sizes
        return self.strength * math.sqrt(live * reference / (live + reference)) > _STANDS_OUT

    @abstractmethod
    def scores(self) -> Floats:
        """Higher for a row that is more likely to be changed."""


def symptom_of(subject: Subject, inside: Marks | None) -> Symptom:
    """`inside` has the slice's rows on each side."""
    if inside and np.count_nonzero(inside.reference) < _FEWEST_REFERENCE_ROWS:
        inside = Marks(inside.live, np.ones_like(inside.reference))
    live = subject.live
    reference = subject.reference
    if isinstance(live, Texts) and isinstance(reference, Texts):
        return TextSymptom(live, reference, inside, subject.focus)
    assert not isinstance(live, Texts) and not isinstance(reference, Texts)
    return NumberSymptom(live, reference, inside, subject.focus)


def values_in(seen: Statement | None) -> Values | None:
    """Those that a check's own explanation is about."""
    match seen:
        case OutOfRange(side="above"):
            return Values(at_least=seen.reference_greatest)
        case OutOfRange(side="below"):
            return Values(under=seen.reference_least)
        case ShareChanged(kind="above"):
            return Values(at_least=seen.value)
        case ShareChanged(kind="below"):
            return Values(under=seen.value)
        case ShareChanged(kind="exactly"):
            return Values(exactly=seen.value)
        case ShareChanged(kind="missing" | "invalid"):
            return Values(names=[MISSING if seen.kind == "missing" else INVALID])
        case CategoryShareChanged():
            return Values(names=[seen.category])
        case UnlistedValuesRose():
            return Values(are_new=True)
    return None


def _best(rises: Floats, is_in_focus: Mask | None) -> int:
    """Among the candidates in focus, if any of those rose."""
    if is_in_focus is not None and (rises[is_in_focus] > 0).any():
        rises = rises * is_in_focus
    return int(rises.round(9).argmax())


def _rise(live: Floats, reference: Floats) -> Floats:
    """Of shares, in proportion to its standard error."""
    mean = (live + reference) / 2
    rise: Floats = (live - reference) / np.sqrt(mean * (1 - mean) + 1e-9)
    return rise


def _least_ratio(live: NDArray[np.intp], reference: NDArray[np.intp]) -> Floats:
    """Of two counts, less two standard errors on each side."""
    ratio: Floats = (live - 2 * np.sqrt(live)) / (reference + 2 + 2 * np.sqrt(reference))
    return ratio


class NumberSymptom(Symptom):
    """The candidates are the ranges between some cuts, what is outside them, and single values."""

    def __init__(
        self, live: Column, reference: Column, inside: Marks | None, focus: Values | None
    ) -> None:
        self._live = live.numbers
        self._after = _sorted(live, inside.live if inside else None)
        self._before = _sorted(reference, inside.reference if inside else None)
        self._singles = _quantiles(self._after.observed)
        self._cuts = _round_cuts(self._singles, self._before.observed)
        self._lows, self._highs = _pairs(len(self._cuts))
        self._counts = (self._count(self._after), self._count(self._before))

        self.sizes = (_rows(self._after), _rows(self._before))
        shares = []
        sides = zip(self._counts, (self._after, self._before), self.sizes, strict=True)
        for counts, numbers, rows in sides:
            outside = len(numbers.observed) - counts[: len(self._lows)]
            shares.append(np.concatenate([counts, outside]) / max(1, rows))
        rises = _rise(*shares) * _weights(len(self._cuts), len(self._singles))
        self._is_in_focus = self._within(focus) if focus else None
        best = _best(rises, self._is_in_focus)
        self.strength = rises.item(best)
        self.values = self._candidate(best)
        self.marks = Marks(_has(live.numbers, self.values), _has(reference.numbers, self.values))

    def scores(self) -> Floats:
        """Highest in the range that the reference explains least, and away from its edges."""
        ratios = _least_ratio(*self._counts)
        in_focus = None if self._is_in_focus is None else self._is_in_focus[: len(ratios)]
        surest = self._candidate(_best(ratios, in_focus))
        is_surest = _has(self._live, surest)
        places = np.flatnonzero(is_surest | self.marks.live)
        values = self._live[places].clip(-_LARGEST, _LARGEST)
        if surest.at_least is not None and surest.under is not None:
            depths = -np.abs(values - (surest.at_least / 2 + surest.under / 2))
        else:
            usable = self._before.observed
            median = usable[len(usable) // 2] if len(usable) else 0
            depths = np.abs(values - np.clip(median, -_LARGEST, _LARGEST))
        depths[np.isnan(depths)] = 0
        scores = np.full(len(self._live), np.nan)
        scores[places] = 2 * is_surest[places] + depths / (1 + np.abs(depths).max(initial=0))
        return scores

    def _count(self, numbers: Numbers) -> NDArray[np.intp]:
        """In each range, at each single value, missing and invalid."""
        values = numbers.observed
        below = values.searchsorted(self._cuts)
        equal = values.searchsorted(self._singles, "right") - values.searchsorted(self._singles)
        gaps = [numbers.missing, numbers.invalid]
        return np.concatenate([below[self._highs] - below[self._lows], equal, gaps])

    def _within(self, focus: Values) -> Mask:
        """The candidates that have only values of the focus."""
        ranges = np.zeros(len(self._lows), bool)
        if focus.at_least is not None:
            ranges |= self._cuts[self._lows] >= focus.at_least
        if focus.under is not None:
            ranges |= self._cuts[self._highs] <= focus.under
        singles = np.append(self._singles, [np.nan, np.inf])
        return np.concatenate([ranges, _has(singles, focus), np.zeros_like(ranges)])

    def _candidate(self, at: int) -> Values:
        ranges = len(self._lows)
        gaps = ranges + len(self._singles)
        if ranges <= at < gaps:
            return Values(exactly=self._singles.item(at - ranges))
        if gaps <= at < gaps + 2:
            return Values(names=[(MISSING, INVALID)[at - gaps]])
        place = at if at < ranges else at - gaps - 2
        low = self._cuts.item(self._lows[place])
        high = self._cuts.item(self._highs[place])
        return Values(
            at_least=low if math.isfinite(low) else None,
            under=high if math.isfinite(high) else None,
            negated=at >= ranges,
        )


def _sorted(column: Column, inside: Mask | None) -> Numbers:
    if inside is None:
        return Numbers.of_ordered(column.ordered)
    return Numbers.of(column.numbers[inside])


def _rows(numbers: Numbers) -> int:
    return len(numbers.observed) + numbers.missing + numbers.invalid


@cache
def _pairs(cuts: int) -> tuple[NDArray[np.intp], ...]:
    return np.triu_indices(cuts, 1)


@cache
def _weights(cuts: int, singles: int) -> Floats:
    """In the order of the candidates. What is outside an open range is itself a range."""
    lows, highs = _pairs(cuts)
    is_closed = (lows > 0) & (highs < cuts - 1)
    of_singles = np.full(singles + 2, _SINGLE_VALUE_BONUS)
    of_ranges = np.where(is_closed, _TWO_ENDS_DISCOUNT, 1)
    return np.concatenate([of_ranges, of_singles, is_closed * _TWO_ENDS_DISCOUNT])


def _quantiles(ordered: Floats) -> Floats:
    if not len(ordered):
        return ordered
    return np.unique(ordered[(_QUANTILES * len(ordered)).astype(np.intp)])


def _round_cuts(live: Floats, reference: Floats) -> Floats:
    """The live quantiles and the reference's ends, to as few digits as a tenth of its spread."""
    if not len(reference):
        return np.array([-np.inf, np.inf])
    quarter = len(reference) // 4
    least = reference.item(0)
    greatest = reference.item(-1)
    spread = reference.item(-1 - quarter) - reference.item(quarter)
    spread = spread or greatest - least or abs(greatest) or 1.0
    places = -math.floor(math.log10(min(max(spread, 1 / _LARGEST), _LARGEST) / 5))
    step = 10.0**-places
    ends = [least - step / 2, greatest + step]
    cuts = {
        round(min(max(cut, -_LARGEST), _LARGEST), places) + 0.0 for cut in [*live.tolist(), *ends]
    }
    return np.array([-np.inf, *sorted(cuts), np.inf])


def _has(numbers: Floats, values: Values) -> Mask:
    if values.names:
        return np.isnan(numbers) if values.names == [MISSING] else np.isinf(numbers)
    if values.exactly is not None:
        is_equal: Mask = numbers == values.exactly
        return is_equal
    within = numbers < (np.inf if values.under is None else values.under)
    if values.at_least is not None:
        within &= numbers >= values.at_least
    return ~within & np.isfinite(numbers) if values.negated else within


class TextSymptom(Symptom):
    """The candidates are each value, all but each value, and all that the reference lacks."""

    def __init__(
        self, live: Texts, reference: Texts, inside: Marks | None, focus: Values | None
    ) -> None:
        self._codes = live.codes
        size = len(live.names)
        known = len(reference.names)
        after = np.bincount(live.codes[inside.live] if inside else live.codes, minlength=size)
        before = reference.codes[inside.reference] if inside else reference.codes
        self._counts = (after, np.bincount(before, minlength=size))
        self.sizes = (int(after.sum()), len(before))
        shares = [np.append(own, own[known:].sum()) / max(1, own.sum()) for own in self._counts]
        rises = _rise(*shares)
        rises = np.append(rises, -rises[:size] * _TWO_ENDS_DISCOUNT)
        is_in_focus = None
        if focus:
            is_named = np.isin(live.names, focus.names)
            is_in_focus = np.concatenate([is_named, [focus.are_new], is_named])
        best = _best(rises, is_in_focus)
        self.strength = rises.item(best)
        is_marked = np.arange(size) == best % (size + 1)
        if best == size:
            is_marked[known:] = True
            new = known + np.argsort(-after[known:], kind="stable")[:_NAMED_NEW_VALUES]
            self.values = Values(names=[live.names[at] for at in new], are_new=True)
        else:
            self.values = Values(names=[live.names[best % (size + 1)]], negated=best > size)
        self._is_marked = ~is_marked if best > size else is_marked
        self.marks = Marks(self._is_marked[live.codes], self._is_marked[reference.codes])

    def scores(self) -> Floats:
        return np.where(self._is_marked, _least_ratio(*self._counts), np.nan)[self._codes]


class PairSymptom(Symptom):
    """Of a feature whose relation to another changed: the pairs of their values that rose."""

    values = None
    strength = 0.0

    def __init__(self, live_cells: NDArray[np.intp], reference_cells: NDArray[np.intp]) -> None:
        """Each row's cell numbers the coarse values of both features."""
        size = int(max(live_cells.max(), reference_cells.max())) + 1
        after = np.bincount(live_cells, minlength=size)
        before = np.bincount(reference_cells, minlength=size)
        has_risen = after * len(reference_cells) > 1.5 * before * len(live_cells)
        self.marks = Marks(has_risen[live_cells], has_risen[reference_cells])
        self._scores = np.where(has_risen, _least_ratio(after, before), np.nan)[live_cells]

    def scores(self) -> Floats:
        return self._scores
