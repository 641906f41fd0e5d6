"""The series of numeric features within slices.

Each is a slice's figure less the whole window's, so that what moves all rows moves none of them.
"""

from typing import NamedTuple

import numpy as np

from driftseal.checks.breaks.numbers import FEWEST_VALUES, NumberSeries, Scaled
from driftseal.checks.breaks.plan import Plan
from driftseal.checks.breaks.series import (
    Floats,
    Mask,
    Series,
    SeriesValues,
    Statistic,
    angle,
)
from driftseal.checks.common_slices import SliceMembers
from driftseal.detectors.threads import one_blas_thread
from driftseal.rows.coded import CodedRows
from driftseal.rows.column import Places

STATISTICS: tuple[Statistic, ...] = ("mean", "outside", "missing", "constant")
_LARGEST_SCORE = 512  # keeps sums of squares exact, so that their order cannot matter
_USUAL_OUTSIDE = 0.02  # of the window


class Moments(NamedTuple):
    """With a row for each slice and a last one for the whole window, and a column a feature."""

    rows: Floats
    usable: Floats
    mean: Floats
    variance: Floats
    outside: Floats  # the share of values beyond the baseline's range
    missing: Floats  # the share of rows that lack it, and do not lack the feature that it goes with


class SliceSeries:
    def __init__(self, plan: Plan, numbers: NumberSeries) -> None:
        self._members = SliceMembers(plan.slices)
        self._numbers = numbers
        self.series = [
            Series(feature.name, statistic, slice=number)
            for number in range(len(plan.slices))
            for feature in plan.numbers
            for statistic in STATISTICS
        ]

    def members(self, rows: CodedRows, places: Places | slice) -> Mask:
        """For each slice, which of the rows at these places it has."""
        return self._members.of(rows, places)

    @one_blas_thread()
    def moments(self, numbers: Scaled, members: Mask) -> Moments:
        membership = np.ones((len(members) + 1, numbers.raw.shape[1]))
        membership[:-1] = members
        sizes = membership.sum(axis=1)

        def tallies(marks: Mask) -> Floats:
            """For each slice and feature, the rows with a mark that few rows have."""
            marked = np.flatnonzero(marks.any(axis=0))
            totals: Floats = membership[:, marked] @ marks[:, marked].T.astype(np.float64)
            return totals

        is_unusable = ~np.isfinite(numbers.raw)
        is_outside = (numbers.raw < self._numbers.least) | (numbers.raw > self._numbers.greatest)
        partners = self._numbers.gap_partners
        is_missing = is_unusable & ~(is_unusable[partners] & (partners >= 0)[:, None])
        scores = numbers.scores.clip(-_LARGEST_SCORE, _LARGEST_SCORE)
        scores[is_unusable] = 0

        rows = np.repeat(sizes[:, None], len(partners), axis=1)
        usable = rows - tallies(is_unusable)
        with np.errstate(all="ignore"):
            mean = membership @ scores.T / usable
            variance = membership @ np.square(scores, out=scores).T / usable - mean * mean
            outside = tallies(is_outside & ~is_unusable) / usable
            return Moments(rows, usable, mean, variance, outside, tallies(is_missing) / rows)

    def summarise(self, moments: Moments) -> SeriesValues:
        is_constant = moments.variance < 1e-9
        figures = [
            moments.mean,
            angle(moments.outside),
            angle(moments.missing),
            angle(is_constant.astype(float)),
        ]
        stacked = np.stack(figures, axis=-1)
        counts = np.stack([moments.usable, moments.usable, moments.rows, moments.usable], axis=-1)
        values = stacked[:-1] - stacked[-1]
        values[counts[:-1] < FEWEST_VALUES] = np.nan
        # Once a season has taken the other rows beyond the baseline's range, that says nothing.
        outside = np.nan_to_num(moments.outside) * moments.usable
        is_usual = outside[-1] - outside[:-1] > _USUAL_OUTSIDE * moments.usable[-1]
        values[is_usual, STATISTICS.index("outside")] = np.nan
        return SeriesValues(values, counts[:-1])
