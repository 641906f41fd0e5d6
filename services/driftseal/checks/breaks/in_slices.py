"""Which of a feature's broken slices are at fault, and which only share rows with those."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from driftseal.checks.breaks.series import Floats, Statistic
from driftseal.checks.breaks.slices import STATISTICS
from driftseal.checks.breaks.summaries import SampledSlices, Summaries

_MOST_NAMED = 4
_OWN_MOVE = 0.25  # shared rows explain less than this part of the move of a slice that is at fault
_TINY = 1e-9


class SliceFigures(NamedTuple):
    """Of one broken series, in the sample. Shares are plain ones, and means are of scores."""

    rows: float
    share: float  # of the window's rows
    own: float
    whole: float


class BrokenSlices:
    """Each is given as the place of a broken series."""

    def __init__(self, summaries: Summaries, sampled: SampledSlices, moves: Floats) -> None:
        self._summaries = summaries
        self._members = sampled.members
        self._moments = sampled.moments
        self._moves = moves

    def figures(self, at: int) -> SliceFigures:
        moments = self._moments
        series = self._summaries.series[at]
        feature = self._summaries.features[at]
        tables = (moments.mean, moments.outside, moments.missing, moments.mean)
        figures = tables[STATISTICS.index(series.statistic)][:, feature]
        rows = moments.rows.item(series.slice, feature)
        share = rows / moments.rows.item(-1, feature)
        return SliceFigures(rows, share, figures.item(series.slice), figures.item(-1))

    def at_fault(self, broken: list[int]) -> list[list[int]]:
        """For each slice at fault, the clearest first, its broken series."""
        series = self._summaries.series
        found: list[list[int]] = []
        while broken and len(found) < _MOST_NAMED:
            best = self._best(broken)
            own = [at for at in broken if series[at].slice == best]
            found.append(own)
            broken = [at for at in broken if not self._follows_from(at, own)]
        return found

    def _best(self, broken: list[int]) -> int:
        """Each statistic votes for each slice, by how much of its change that slice explains."""
        series = self._summaries.series
        explained = {at: self._explained(at) for at in broken}
        most: dict[Statistic, float] = defaultdict(lambda: _TINY)
        for at in broken:
            most[series[at].statistic] = max(most[series[at].statistic], explained[at])
        votes: dict[int, float] = defaultdict(float)
        for at in broken:
            votes[series[at].slice] += explained[at] / most[series[at].statistic]
        return max(votes, key=lambda number: round(votes[number], 6))

    def _explained(self, at: int) -> float:
        """The sum of squares that the slice explains. It is greatest for the one at fault.

        A part of that slice has fewer rows, and a slice around it has a smaller move.
        """
        figures = self.figures(at)
        if self._summaries.series[at].statistic == "constant":
            return figures.rows
        return figures.rows * self._strength(at) ** 2 / max(1 - figures.share, _TINY)

    def _strength(self, at: int) -> float:
        statistic = self._summaries.series[at].statistic
        if statistic == "constant":
            return 1.0
        if statistic == "mean":
            return abs(self._moves.item(at))
        figures = self.figures(at)
        return abs(figures.own - figures.whole)

    def _follows_from(self, at: int, at_fault: list[int]) -> bool:
        """Whether a fault in another slice accounts for this series."""
        series = self._summaries.series
        rows = self._members[series[at].slice]
        other_rows = self._members[series[at_fault[0]].slice]
        shared = np.count_nonzero(rows & other_rows) / np.count_nonzero(rows)
        alike = [other for other in at_fault if series[other].statistic == series[at].statistic]
        if not alike:
            return bool(shared > 0)
        # A fault moves the whole window too, and so every other slice against the whole.
        spread = max(float(shared), self.figures(alike[0]).share)
        return spread * self._strength(alike[0]) >= _OWN_MOVE * self._strength(at)
