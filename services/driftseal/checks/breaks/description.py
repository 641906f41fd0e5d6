"""From broken series to one statement for each feature, with its slice and its effect."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from driftseal.checks.breaks.result import Broke
from driftseal.checks.breaks.series import WHOLE, Floats, Series, Statistic
from driftseal.checks.breaks.slices import STATISTICS
from driftseal.checks.breaks.summaries import FEW_ROWS, Reading, Summaries
from driftseal.checks.breaks.tracker import Moves

# A stuck feature also moves its level and its spread. The statistic that says most comes first.
_TELLING: tuple[Statistic, ...] = (
    "invalid", "missing", "missing_alone", "constant", "commonest", "unlisted", "rows", "share",
    "far_outside", "middle", "outside", "mean", "size", "spread", "roughness", "low", "high",
    "correlation",
)  # fmt: skip
_LEVELS = ("low", "middle", "high", "mean")
_LOGARITHMS = ("size", "spread", "roughness")
_CALM = 0.25  # of a slice's move, is the most that the other rows may make
_NEARLY_ALL = 0.9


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
        moves: Moves,
        usual: Floats,
        offsets: Floats,
    ) -> None:
        """`usual` is each series' level before its break, and `offsets` its cycle now."""
        self._summaries = summaries
        self._reading = reading
        self._moves = moves
        self._live = moves.values + offsets
        self._usual = usual + offsets

    def breaks(self) -> dict[str, Break]:
        by_feature: dict[str, list[int]] = {}
        for at in np.flatnonzero(self._moves.is_broken | self._moves.stays_broken).tolist():
            by_feature.setdefault(self._summaries.series[at].feature, []).append(at)
        return {feature: self._of_feature(broken) for feature, broken in by_feature.items()}

    def _of_feature(self, broken: list[int]) -> Break:
        in_slices = [at for at in broken if self._summaries.in_slice[at]]
        in_whole = [at for at in broken if not self._summaries.in_slice[at]]
        if in_slices:
            best = self._best_slice(in_slices)
            if not in_whole or self._explains_the_whole(best):
                return self._in_slice(best)
        return self._in_whole(max(self._most_telling(in_whole), key=self._size_then_rise))

    def _most_telling(self, broken: list[int]) -> list[int]:
        """Those of the first statistic that any of them has. A new break goes before an old one."""
        series = self._summaries.series

        def rank(at: int) -> tuple[bool, int]:
            place = _TELLING.index(series[at].statistic)
            has_fallen = self._live[at] < self._usual[at]
            if series[at].statistic == "commonest" and has_fallen:
                place = len(_TELLING)
            return not self._moves.is_broken[at], place

        first = min(map(rank, broken))
        return [at for at in broken if rank(at) == first]

    def _size_then_rise(self, at: int) -> tuple[float, float]:
        move = float(self._live[at] - self._usual[at])
        return round(abs(move), 2), move

    # In a slice

    def _slice_figures(self, at: int) -> tuple[float, float, float]:
        """The slice's rows, its own figure, and the whole window's. Shares are plain ones."""
        assert self._reading and self._reading.moments
        moments = self._reading.moments
        series = self._summaries.series[at]
        feature = self._summaries.features[at]
        tables = (moments.mean, moments.outside, moments.missing, moments.mean)
        figures = tables[STATISTICS.index(series.statistic)][:, feature]
        return (
            moments.rows.item(series.slice, feature),
            figures.item(series.slice),
            figures.item(-1),
        )

    def _best_slice(self, broken: list[int]) -> int:
        """Each statistic votes for each slice, by how much of its change that slice explains."""
        series = self._summaries.series
        explained = {at: self._explained(at) for at in broken}
        most: dict[Statistic, float] = defaultdict(float)
        for at in broken:
            most[series[at].statistic] = max(most[series[at].statistic], explained[at], 1e-9)
        votes: dict[int, float] = defaultdict(float)
        for at in broken:
            votes[series[at].slice] += explained[at] / most[series[at].statistic]
        best = max(votes, key=lambda number: round(votes[number], 6))
        return self._most_telling([at for at in broken if series[at].slice == best])[0]

    def _explained(self, at: int) -> float:
        """The sum of squares that the slice explains. It is greatest for the one at fault.

        A part of that slice has fewer rows, and a slice around it has a smaller move.
        """
        rows, own, whole = self._slice_figures(at)
        statistic = self._summaries.series[at].statistic
        if statistic == "constant":
            return rows
        move = self._live[at] - self._usual[at] if statistic == "mean" else own - whole
        assert self._reading
        rest = 1 - rows / self._reading.numbers.raw.shape[1]
        return float(rows * move**2 / max(rest, 1e-9))

    def _explains_the_whole(self, at: int) -> bool:
        """Whether the slice accounts for a break of the whole window, so that the rest is calm."""
        assert self._reading
        rows, own, whole = self._slice_figures(at)
        share = rows / self._reading.numbers.raw.shape[1]
        series = self._summaries.series[at]
        if series.statistic == "constant":
            return bool(self._whole_move(series, "commonest", as_share=True) * _NEARLY_ALL < share)
        if series.statistic != "mean":
            return bool(share * own > whole / 2)
        # The slice's series is its mean less the whole's, which gives the moves of both parts.
        of_whole = self._whole_move(series, "mean")
        of_slice = of_whole + self._live[at] - self._usual[at]
        of_rest = (of_whole - share * of_slice) / max(1 - share, 1e-9)
        return bool(abs(of_rest) < _CALM * abs(of_slice))

    def _whole_move(self, series: Series, statistic: Statistic, as_share: bool = False) -> float:
        at = self._summaries.series.index(Series(series.feature, statistic))
        if as_share:
            return _share(self._live[at]) - _share(self._usual[at])
        return float(self._live[at] - self._usual[at])

    def _in_slice(self, at: int) -> Break:
        assert self._reading
        series = self._summaries.series[at]
        feature = int(self._summaries.features[at])
        rows, own, whole = self._slice_figures(at)
        share = rows / self._reading.numbers.raw.shape[1]
        if series.statistic in ("mean", "constant"):
            move = float(self._live[at] - self._usual[at]) / max(1 - share, 1e-9)
            live = self._summaries.numbers.unscaled(feature, own)
            recent = self._summaries.numbers.unscaled(feature, own - move)
            effect = _distance(move)
            if series.statistic == "constant":
                values = self._reading.numbers.raw[feature, self._reading.members[series.slice]]
                live = recent = float(values[np.isfinite(values)].min())
                effect = 1.0
        else:
            live = own
            elsewhere = max(0.0, (whole - share * own) / max(1 - share, 1e-9))
            recent = _share(math.asin(math.sqrt(min(1.0, elsewhere))) + self._usual[at])
            effect = abs(live - recent)
        statement = Broke(
            feature=series.feature,
            statistic=series.statistic,
            live=_rounded(live),
            recent=_rounded(recent),
            slice=self._summaries.slices.terms(series.slice),
            rows=int(rows),
        )
        return Break(statement, round(effect * math.sqrt(share), 3), series.slice)

    # In the whole window

    def _in_whole(self, at: int) -> Break:
        series = self._summaries.series[at]
        live = self._in_own_units(at, self._live.item(at))
        recent = self._in_own_units(at, self._usual.item(at))
        move = self._live.item(at) - self._usual.item(at)
        if series.statistic in (*_LEVELS, *_LOGARITHMS):
            effect = _distance(move)
        elif series.statistic == "rows":
            effect = 1 - min(live, recent) / max(live, recent)
        elif series.statistic == "correlation":
            effect = abs(move) / 2
        else:
            effect = abs(live - recent)
        statement = Broke(
            feature=series.feature,
            statistic=series.statistic,
            live=live if series.statistic == "rows" else _rounded(live),
            recent=_rounded(recent),
            other=series.other,
            rows=self._reading.numbers.raw.shape[1] if self._reading else 0,
        )
        return Break(statement, round(min(1.0, effect), 3), WHOLE)

    def _in_own_units(self, at: int, value: float) -> float:
        statistic = self._summaries.series[at].statistic
        if statistic in _LEVELS:
            return self._summaries.numbers.unscaled(int(self._summaries.features[at]), value)
        if statistic in _LOGARITHMS:
            return math.exp(value)
        if statistic == "rows":
            return max(0, round(math.exp(value)) - FEW_ROWS)
        return value if statistic == "correlation" else _share(value)


def _share(angle: float) -> float:
    return math.sin(min(math.pi / 2, max(0.0, angle))) ** 2


def _distance(move: float) -> float:
    """The KS distance between two normal distributions that are this many deviations apart."""
    return math.erf(abs(move) / math.sqrt(8))


def _rounded(value: float) -> float:
    return float(f"{value:.5g}")
