"""From broken series to one statement for each feature, with its slice and its effect."""

import math
from typing import NamedTuple

import numpy as np

from driftseal.checks.breaks.in_slices import BrokenSlices
from driftseal.checks.breaks.memory import Memory
from driftseal.checks.breaks.result import Broke
from driftseal.checks.breaks.series import WHOLE, Floats, Series, Statistic
from driftseal.checks.breaks.summaries import FEW_ROWS, Reading, Summaries
from driftseal.checks.breaks.tracker import Moves
from driftseal.rows.column import Places

# A stuck feature also moves its level and its spread. The statistic that says most comes first.
_TELLING: tuple[Statistic, ...] = (
    "invalid", "missing", "missing_alone", "constant", "commonest", "unlisted", "rows", "share",
    "far_outside", "middle", "outside", "mean", "size", "spread", "roughness", "low", "high",
    "correlation",
)  # fmt: skip
_QUANTILES = {"low": 0.05, "middle": 0.5, "mean": 0.5, "high": 0.95}  # that stand for each level
_LOGARITHMS = ("size", "spread", "roughness")
_CALM = 0.25  # of a slice's move, is the most that the other rows may make
_NEARLY_ALL = 0.9
_TINY = 1e-9


class Break(NamedTuple):
    statement: Broke
    effect: float  # from 0 to 1
    slice: int  # its number, or WHOLE


class Description:
    """One window's breaks."""

    def __init__(
        self,
        summaries: Summaries,
        reading: Reading | None,
        memory: Memory,
        moves: Moves,
        offsets: Floats,
    ) -> None:
        """`memory` is what the window was judged by, and `offsets` each series' cycle now."""
        self._summaries = summaries
        self._reading = reading
        self._moves = moves
        self._is_further = moves.is_broken & (memory.held == 0) & ~np.isnan(memory.former)
        self._newly_broken = summaries.of_whole_features(moves.is_broken)
        is_old = ~self._newly_broken & ~np.isnan(memory.former)
        self._live = moves.values + offsets
        self._usual = np.where(is_old, memory.former, moves.expected) + offsets

    def breaks(self) -> dict[str, list[Break]]:
        """By feature. One may be broken in several slices, of which the clearest comes first."""
        # A feature's new break goes before its old one, whose series are left out.
        is_told = np.where(self._newly_broken, self._moves.is_broken, self._moves.stays_broken)
        by_feature: dict[str, list[int]] = {}
        for at in np.flatnonzero(is_told).tolist():
            by_feature.setdefault(self._summaries.series[at].feature, []).append(at)
        return {feature: self._of_feature(broken) for feature, broken in by_feature.items()}

    def _of_feature(self, broken: list[int]) -> list[Break]:
        in_slices = [at for at in broken if self._summaries.in_slice[at]]
        in_whole = [at for at in broken if not self._summaries.in_slice[at]]
        if in_slices and self._reading and self._reading.slices:
            slices = BrokenSlices(self._summaries, self._reading.slices, self._live - self._usual)
            best = [self._most_telling(own)[0] for own in slices.at_fault(in_slices)]
            if not in_whole or self._explain_the_whole(slices, best, in_whole):
                return [self._in_slice(slices, at) for at in best]
        return [self._in_whole(max(self._most_telling(in_whole), key=self._size_then_rise))]

    def _most_telling(self, broken: list[int]) -> list[int]:
        """Those of the first statistic that any of them has."""

        def rank(at: int) -> int:
            statistic = self._summaries.series[at].statistic
            is_less_stuck = statistic == "commonest" and self._move(at) < 0
            return len(_TELLING) if is_less_stuck else _TELLING.index(statistic)

        first = min(map(rank, broken))
        return [at for at in broken if rank(at) == first]

    def _move(self, at: int) -> float:
        return float(self._live[at] - self._usual[at])

    def _size_then_rise(self, at: int) -> tuple[float, float]:
        return round(abs(self._move(at)), 2), self._move(at)

    def _values(self, at: int) -> Floats:
        """The usable values of a series' feature, in its slice."""
        assert self._reading
        values = self._reading.numbers[self._summaries.features.item(at)].numbers
        number = self._summaries.series[at].slice
        if number != WHOLE:
            values = values[self._summaries.rows_of_slice(self._reading, number)]
        usable: Floats = values[np.isfinite(values)]
        return usable

    def _quantile(self, at: int) -> float:
        values = self._values(at)
        quantile = _QUANTILES.get(self._summaries.series[at].statistic, 0.5)
        place = int(quantile * (len(values) - 1))
        return np.partition(values, place).item(place)

    # In a slice

    def _explain_the_whole(
        self, slices: BrokenSlices, at_fault: list[int], in_whole: list[int]
    ) -> bool:
        """Whether these slices account for a break of the whole window, so the rest is calm."""
        series = self._summaries.series[at_fault[0]]
        alike = [at for at in at_fault if self._summaries.series[at].statistic == series.statistic]
        figures = [slices.figures(at) for at in alike]
        share = sum(each.share for each in figures)
        # A stuck feature moves every slice's mean against the whole's, and a tiny one looks stuck.
        is_stuck = self._summaries.series[self._most_telling(in_whole)[0]].statistic == "commonest"
        if is_stuck != (series.statistic == "constant"):
            return False
        if is_stuck:
            commonest = self._of_whole(series, "commonest")
            rise = _share(self._live.item(commonest)) - _share(self._usual.item(commonest))
            return rise * _NEARLY_ALL < share
        if series.statistic != "mean":
            return sum(each.share * each.own for each in figures) > figures[0].whole / 2
        if self._is_wider_elsewhere(at_fault):
            return False
        # A slice's series is its mean less the whole's, which gives the moves of all parts.
        of_whole = self._move(self._of_whole(series, "mean"))
        of_slices = [of_whole + self._move(at) for at in alike]
        explained = sum(each.share * move for each, move in zip(figures, of_slices, strict=True))
        of_rest = abs(of_whole - explained) / max(1 - share, _TINY)
        limit = self._moves.limits.item(self._of_whole(series, "middle"))
        return of_rest < min(limit, _CALM * abs(of_slices[0]))

    def _is_wider_elsewhere(self, at_fault: list[int]) -> bool:
        """Noise in all rows leaves the whole's mean, and moves that of a slice which was narrow."""
        assert self._reading
        series = self._summaries.series
        feature = self._summaries.features.item(at_fault[0])
        values = self._reading.numbers[feature].numbers.copy()
        for at in at_fault:
            values[self._summaries.rows_of_slice(self._reading, series[at].slice)] = np.nan
        spread = self._of_whole(series[at_fault[0]], "spread")
        rise = self._summaries.numbers.spread(feature, values) - self._usual.item(spread)
        return rise > self._moves.limits.item(spread) / 2

    def _of_whole(self, series: Series, statistic: Statistic) -> int:
        return self._summaries.series.index(Series(series.feature, statistic))

    def _in_slice(self, slices: BrokenSlices, at: int) -> Break:
        series = self._summaries.series[at]
        _, share, own, whole = slices.figures(at)
        assert self._reading
        places = self._summaries.rows_of_slice(self._reading, series.slice)
        rest = max(1 - share, _TINY)
        if series.statistic == "constant":
            live = recent = self._quantile(at)
            effect = 1.0
        elif series.statistic == "mean":
            move = self._move(at) / rest
            live = self._quantile(at)
            recent = self._summaries.numbers.unscaled(self._summaries.features.item(at), own - move)
            effect = _distance(move)
        else:
            elsewhere = min(1.0, max(0.0, (whole - share * own) / rest))
            live, excused = self._shares_in(places, at)
            recent = _share(math.asin(math.sqrt(elsewhere)) + self._usual.item(at))
            recent = min(1.0, recent + excused)
            effect = abs(live - recent)
        statement = self._statement(at, live, recent, len(places))
        return Break(statement, round(effect * math.sqrt(share), 3), series.slice)

    def _shares_in(self, places: Places, at: int) -> tuple[float, float]:
        """Of all of a slice's rows, as a person would count: the share, and its part that is usual.

        It is usual to lack a feature together with the one that it goes with.
        """
        assert self._reading
        numbers = self._summaries.numbers.scale(self._reading.numbers, places)
        moments = self._summaries.slices.moments(numbers, np.zeros((0, len(places)), bool))
        feature = self._summaries.features.item(at)
        if self._summaries.series[at].statistic == "outside":
            return moments.outside.item(feature), 0.0
        missing = 1 - moments.usable.item(feature) / len(places)
        return missing, max(0.0, missing - moments.missing.item(feature))

    # In the whole window

    def _in_whole(self, at: int) -> Break:
        statistic = self._summaries.series[at].statistic
        live = self._in_own_units(at, self._live.item(at))
        recent = self._in_own_units(at, self._usual.item(at))
        effect = abs(live - recent)
        if statistic in _QUANTILES:
            live = self._quantile(at)
            effect = _distance(self._move(at))
        elif statistic in _LOGARITHMS:
            effect = _distance(self._move(at))
        elif statistic == "rows":
            effect /= max(live, recent)
        elif statistic == "correlation":
            effect /= 2
        rows = self._reading.rows.count if self._reading else 0
        return Break(self._statement(at, live, recent, rows), round(min(1.0, effect), 3), WHOLE)

    def _in_own_units(self, at: int, value: float) -> float:
        statistic = self._summaries.series[at].statistic
        if statistic in _QUANTILES:
            return self._summaries.numbers.unscaled(self._summaries.features.item(at), value)
        if statistic in _LOGARITHMS:
            return math.exp(value)
        if statistic == "rows":
            return max(0, round(math.exp(value)) - FEW_ROWS)
        return value if statistic == "correlation" else _share(value)

    def _statement(self, at: int, live: float, recent: float, rows: int) -> Broke:
        series = self._summaries.series[at]
        other = series.other
        if series.statistic == "commonest":
            values, counts = np.unique(self._values(at), return_counts=True)
            other = f"{values[counts.argmax()]:.8g}"
        is_exact = series.statistic in ("rows", "constant")
        return Broke(
            feature=series.feature,
            statistic=series.statistic,
            live=live if is_exact else _rounded(live),
            recent=_rounded(recent),
            other=other,
            slice=[] if series.slice == WHOLE else self._summaries.plan.slices[series.slice],
            rows=rows,
            has_exceptions=series.statistic == "constant"
            and bool((self._values(at) != live).any()),
            is_further=bool(self._is_further[at]),
        )


def _share(angle: float) -> float:
    return math.sin(min(math.pi / 2, max(0.0, angle))) ** 2


def _distance(move: float) -> float:
    """The KS distance between two normal distributions that are this many deviations apart."""
    return math.erf(abs(move) / math.sqrt(8))


def _rounded(value: float) -> float:
    return float(f"{value:.5g}")
