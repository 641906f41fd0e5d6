"""The series of numeric features within slices.

Each is a slice's figure less the whole window's, so that what moves all rows moves none of them.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from driftseal.checks.breaks.numbers import FEWEST_VALUES, NumberSeries, Scaled
from driftseal.checks.breaks.plan import Plan
from driftseal.checks.breaks.series import (
    Counts,
    Floats,
    Mask,
    Series,
    SeriesValues,
    Statistic,
    angle,
)
from driftseal.checks.slice import Term
from driftseal.rows import layout
from driftseal.rows.vocabulary import ValueCounts

STATISTICS: tuple[Statistic, ...] = ("mean", "outside", "missing", "constant")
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
        self._plan = plan
        self._numbers = numbers
        self.series = [
            Series(feature.name, statistic, slice=number)
            for number in range(len(plan.slices))
            for feature in plan.numbers
            for statistic in STATISTICS
        ]

    def terms(self, number: int) -> list[Term]:
        terms = []
        for column, place in self._plan.slices[number]:
            category = self._plan.categories[column]
            terms.append(
                Term(column=layout.categorical(category.name), value=category.known[place])
            )
        return terms

    def members(self, counted: list[ValueCounts]) -> list[Counts]:
        """The places of each slice's rows."""
        terms = {term for terms in self._plan.slices for term in terms}
        codes = {column: counted[column].places[counted[column].rows] for column, _ in terms}
        of_term = {
            (column, place): np.flatnonzero(codes[column] == place) for column, place in terms
        }
        members = []
        for first, *others in self._plan.slices:
            rows = of_term[first]
            for column, place in others:
                rows = rows[codes[column][rows] == place]
            members.append(rows)
        return members

    def moments(self, numbers: Scaled, members: list[Counts]) -> Moments:
        count = numbers.raw.shape[1]
        groups = [*members, np.arange(count)]
        sizes = np.array([len(rows) for rows in groups])
        bounds = np.concatenate([[0], sizes.cumsum()])
        ones = np.ones(bounds[-1])
        membership = csr_array((ones, np.concatenate(groups), bounds), (len(groups), count))

        def sums(values: Floats) -> Floats:
            totals: Floats = membership @ values
            return totals

        def tallies(marks: Mask) -> Floats:
            """As `sums`, for what few rows have."""
            if not marks.any():
                return np.zeros((len(groups), len(marks)))
            marked = np.flatnonzero(marks.any(axis=0))
            totals: Floats = membership[:, marked] @ marks[:, marked].T.astype(np.float64)
            return totals

        is_unusable = ~np.isfinite(numbers.raw)
        is_outside = (numbers.raw < self._numbers.least) | (numbers.raw > self._numbers.greatest)
        partners = self._numbers.gap_partners
        is_missing = is_unusable & ~(is_unusable[partners] & (partners >= 0)[:, None])
        scores = numbers.scores.T.copy()
        scores[is_unusable.T] = 0

        rows = np.repeat(sizes[:, None].astype(np.float64), len(partners), axis=1)
        usable = rows - tallies(is_unusable)
        with np.errstate(all="ignore"):
            mean = sums(scores) / usable
            variance = sums(np.square(scores, out=scores)) / usable - mean * mean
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
