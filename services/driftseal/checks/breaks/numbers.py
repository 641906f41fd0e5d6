"""The series of numeric features, on the whole window."""

from typing import NamedTuple

import numpy as np

from driftseal.checks.breaks.plan import LARGEST, NumberPlan
from driftseal.checks.breaks.series import Counts, Floats, Series, SeriesValues, Statistic, angle
from driftseal.rows.column import Column, Places

FEWEST_VALUES = 8

_STEPS = 1_024  # in a unit. Sums of whole steps are exact, so the order of rows cannot matter.
_FAR_WIDTHS = 3  # of the baseline's whole range, beyond its ends
_CORRELATED_UNITS = 3  # values further from the window's middle count as this far
_MOST_STEPS = 500
_MOST_QUANTILES = 500
_LEAST_SPREAD = 0.05
_LEAST_SIZE = 0.02  # of the baseline's mean size
_STATISTICS: tuple[Statistic, ...] = (
    "low", "middle", "high", "mean", "size", "spread", "roughness", "correlation", "commonest",
    "far_outside", "missing", "missing_alone", "invalid",
)  # fmt: skip
_OF_VALUES = _STATISTICS.index("missing")  # those before it need usable values


class Scaled(NamedTuple):
    """Some of a window's numbers, with a row for each feature."""

    raw: Floats
    scores: Floats
    """In units from the baseline's centre, and NaN where there is no usable value."""


class NumberSeries:
    def __init__(self, plans: list[NumberPlan]) -> None:
        self.plans = plans
        self.series = [
            Series(plan.name, statistic, self._other(plan, statistic))
            for plan in plans
            for statistic in _STATISTICS
        ]
        self._centres = self._each("centre")
        self._units = self._each("unit")
        self._linear_units = self._each("linear_units")
        self.least = self._each("least")
        self.greatest = self._each("greatest")
        far = _FAR_WIDTHS * (self.greatest - self.least)
        far_above = np.nextafter(self.greatest + far, np.inf)
        ends = np.tile([np.inf, np.nan], (len(plans), 1))
        self._cuts = np.hstack([self.least - far, far_above, ends])
        # The size of a feature that changes its sign says nothing near zero.
        sizes = self._each("mean_size")
        self._least_sizes = np.where((self.least >= 0) & (sizes > 0), _LEAST_SIZE * sizes, np.nan)
        self._partners = np.array([_or_none(plan.partner) for plan in plans], np.intp)
        self.gap_partners = np.array([_or_none(plan.gap_partner) for plan in plans], np.intp)

    @property
    def has_partners(self) -> bool:
        return bool((self._partners >= 0).any())

    def scale(self, columns: list[Column], places: Places | slice) -> Scaled:
        raw = np.array([column.numbers[places] for column in columns])
        return Scaled(raw, self.scores(raw))

    def scores(self, raw: Floats, features: slice | int = slice(None)) -> Floats:
        """Of the numbers of all features, or of one."""
        linear_units = self._linear_units[features]
        scores = raw.clip(-LARGEST, LARGEST)
        scores -= self._centres[features]
        scores /= linear_units * self._units[features]
        np.arcsinh(scores, out=scores)
        scores *= linear_units * _STEPS
        np.rint(scores, out=scores)
        scores /= _STEPS
        scores[np.isinf(raw)] = np.nan
        return scores

    def unscaled(self, feature: int, score: float) -> float:
        plan = self.plans[feature]
        units = plan.linear_units * float(np.sinh(score / plan.linear_units))
        return plan.centre + plan.unit * units

    def summarise(
        self, columns: list[Column], sample: Scaled | None, times: Counts | None
    ) -> SeriesValues:
        """Only correlations need the sample."""
        rows = len(columns[0])
        far_below, near_end, usable, present = self._places(columns)
        values = _thinned(columns, usable)
        scores = self.scores(values)
        kept = np.minimum(usable, values.shape[1])
        low, middle, high = _low_middle_and_high(scores, kept)
        with np.errstate(all="ignore"):
            statistics = np.column_stack([
                low,
                middle,
                high,
                np.nansum(scores, axis=1) / kept,
                self._log_sizes(values, kept),
                _log_spread(low, high),
                self._log_roughness(columns, times),
                self._correlations(sample, middle),
                angle(commonest_shares(scores)),
                angle((far_below + usable - near_end) / usable),
                angle((rows - present) / rows),
                angle(self._missing_alone(columns) / rows),
                angle((present - usable) / rows),
            ])  # fmt: skip
        statistics[usable < FEWEST_VALUES, :_OF_VALUES] = np.nan
        counts = np.full(statistics.shape, float(rows))
        counts[:, :_OF_VALUES] = usable[:, None]
        return SeriesValues(statistics, counts)

    def spread(self, feature: int, values: Floats) -> float:
        """The series of that name, of some of one feature's values."""
        column = Column.of_numbers(values[np.isfinite(values)])
        if len(column) < FEWEST_VALUES:
            return np.nan
        scores = self.scores(_thinned([column], np.array([len(column)])), feature)
        low, _, high = _low_middle_and_high(scores, np.array([scores.size]))
        return _log_spread(low, high).item()

    def _places(self, columns: list[Column]) -> Counts:
        """Four rows: where each feature's near, far above, invalid and missing values begin."""
        pairs = zip(columns, self._cuts, strict=True)
        return np.array([column.ordered.searchsorted(cuts) for column, cuts in pairs]).T

    def _missing_alone(self, columns: list[Column]) -> Floats:
        """The rows that lack a feature, and have the one that is usually missing with it."""
        counts = np.full(len(columns), np.nan)
        for at in np.flatnonzero(self.gap_partners >= 0).tolist():
            partner = columns[self.gap_partners[at]]
            counts[at] = np.count_nonzero(
                np.isnan(columns[at].numbers) & ~np.isnan(partner.numbers)
            )
        return counts

    def _log_sizes(self, ordered: Floats, usable: Counts) -> Floats:
        """The logarithm of the mean, without the largest twentieth. A new unit moves it."""
        sums = _running_sums(ordered.clip(-LARGEST, LARGEST))
        means = _mean_between(sums, np.zeros_like(usable), usable - usable // 20)
        return np.where(ordered[:, 0] < 0, np.nan, np.log(means + self._least_sizes[:, 0]))

    def _log_roughness(self, columns: list[Column], times: Counts | None) -> Floats:
        """The logarithm of the mean step from row to row. Noise raises it in a smooth feature.

        It is NaN unless the times give the first rows one order.
        """
        unknown = np.full(len(columns), np.nan)
        if times is None or len(times) < FEWEST_VALUES:
            return unknown
        order = _earliest(times, _MOST_STEPS + 1)
        if not np.diff(times[order]).all():
            return unknown
        steps = np.abs(np.diff(self.scale(columns, order[:_MOST_STEPS]).scores, axis=1))
        counts = np.count_nonzero(~np.isnan(steps), axis=1)
        roughness: Floats = np.log(np.nansum(steps, axis=1) / counts + _LEAST_SPREAD)
        return roughness

    def _correlations(self, sample: Scaled | None, middle: Floats) -> Floats:
        """Each feature's with its partner, in the rows that have both."""
        correlations = np.full(len(middle), np.nan)
        paired = np.flatnonzero(self._partners >= 0)
        if not sample or not len(paired):
            return correlations
        centred = sample.scores - np.rint(middle)[:, None]
        centred = centred.clip(-_CORRELATED_UNITS, _CORRELATED_UNITS)
        x = centred[paired]
        y = centred[self._partners[paired]]
        lacks_one = np.isnan(x + y)
        x[lacks_one] = 0
        y[lacks_one] = 0
        count = (~lacks_one).sum(axis=1)

        def comoment(a: Floats, b: Floats) -> Floats:
            products: Floats = (a * b).sum(axis=1) - a.sum(axis=1) * b.sum(axis=1) / count
            return products

        found = comoment(x, y) / np.sqrt(comoment(x, x) * comoment(y, y))
        correlations[paired] = np.where(
            np.isfinite(found) & (count >= FEWEST_VALUES), found, np.nan
        )
        return correlations

    def _each(self, field: str) -> Floats:
        """As a column, to go with a row for each feature."""
        return np.array([getattr(plan, field) for plan in self.plans], float).reshape(-1, 1)

    def _other(self, plan: NumberPlan, statistic: Statistic) -> str | None:
        others = {"correlation": plan.partner, "missing_alone": plan.gap_partner}
        other = others.get(statistic)
        return None if other is None else self.plans[other].name


def _earliest(times: Counts, count: int) -> Places:
    """The places of so many of the times, in order."""
    places = np.argpartition(times, min(count, len(times)) - 1)[:count]
    return places[times[places].argsort()]


def _or_none(partner: int | None) -> int:
    return -1 if partner is None else partner


def _low_middle_and_high(ordered: Floats, usable: Counts) -> tuple[Floats, Floats, Floats]:
    """The means of the lowest tenth, the middle half and the highest tenth.

    Unlike quantiles, these move smoothly where a feature has few distinct values.
    """
    sums = _running_sums(ordered)
    tenth = np.minimum(usable, np.maximum(1, usable // 10))
    quarter = usable // 4
    low = _mean_between(sums, np.zeros_like(usable), tenth)
    middle = _mean_between(sums, quarter, usable - quarter)
    high = _mean_between(sums, usable - tenth, usable)
    return low, middle, high


def _log_spread(low: Floats, high: Floats) -> Floats:
    spread: Floats = np.log(high - low + _LEAST_SPREAD)
    return spread


def _thinned(columns: list[Column], usable: Counts) -> Floats:
    """Each feature's usable values in order, or evenly spaced ones of many. NaN fills the rest."""
    steps = np.arange(min(len(columns[0]), _MOST_QUANTILES))
    kept = np.minimum(usable, len(steps))[:, None]
    places = (2 * steps + 1) * usable[:, None] // np.maximum(1, 2 * kept)
    pairs = zip(columns, places, strict=True)
    values = np.array([column.ordered.take(own, mode="clip") for column, own in pairs])
    return np.where(steps < kept, values, np.nan)


def _running_sums(ordered: Floats) -> Floats:
    sums = np.zeros((len(ordered), ordered.shape[1] + 1))
    np.cumsum(ordered, axis=1, out=sums[:, 1:])
    return sums


def _mean_between(sums: Floats, starts: Counts, ends: Counts) -> Floats:
    features = np.arange(len(sums))
    means: Floats = (sums[features, ends] - sums[features, starts]) / np.maximum(1, ends - starts)
    return means


def commonest_shares(ordered: Floats) -> Floats:
    """The share of the commonest value. Its first row does not count, since any value has one."""
    places = np.arange(ordered.shape[1], dtype=np.int32)
    run_starts = np.zeros(ordered.shape, np.int32)
    run_starts[:, 1:] = (ordered[:, 1:] != ordered[:, :-1]) * places[1:]
    np.maximum.accumulate(run_starts, axis=1, out=run_starts)
    others = np.count_nonzero(~np.isnan(ordered), axis=1) - 1
    shares: Floats = (places - run_starts).max(axis=1) / np.maximum(1, others)
    return shares
