"""The series of numeric features, on the whole window."""

from typing import NamedTuple

import numpy as np

from driftseal.checks.breaks.plan import LARGEST, NumberPlan
from driftseal.checks.breaks.series import Counts, Floats, Mask, Series, Statistic, Summary, angle
from driftseal.checks.check import FeatureColumns

FEWEST_VALUES = 8

_STEPS = 1_024  # in a unit. Sums of whole steps are exact, so the order of rows cannot matter.
_FAR_WIDTHS = 3  # of the baseline's whole range, beyond its ends
_CORRELATED_UNITS = 3  # values further from the window's middle count as this far
_MOST_STEPS = 1_000
_LEAST_SPREAD = 0.05
_LEAST_SIZE = 0.02  # of the baseline's mean size
_STATISTICS: tuple[Statistic, ...] = (
    "low", "middle", "high", "mean", "size", "spread", "roughness", "correlation", "commonest",
    "far_outside", "missing", "missing_alone", "invalid",
)  # fmt: skip
_OF_VALUES = _STATISTICS.index("missing")  # those before it need usable values


class Scaled(NamedTuple):
    """A window's numbers, with a row for each feature."""

    raw: Floats
    scores: Floats  # in units from the baseline's centre; NaN where there is no usable value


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
        self._far = _FAR_WIDTHS * (self.greatest - self.least)
        # The size of a feature that changes its sign says nothing near zero.
        sizes = self._each("mean_size")
        self._least_sizes = np.where((self.least >= 0) & (sizes > 0), _LEAST_SIZE * sizes, np.nan)
        self._partners = np.array([_or_none(plan.partner) for plan in plans], np.intp)
        self.gap_partners = np.array([_or_none(plan.gap_partner) for plan in plans], np.intp)

    def scale(self, columns: FeatureColumns, rows: int) -> Scaled:
        """A column that is absent is missing in every row."""
        raw = np.full((len(self.plans), rows), np.nan)
        for at, plan in enumerate(self.plans):
            if plan.name in columns:
                raw[at] = columns[plan.name].to_numpy()
        scores = raw.clip(-LARGEST, LARGEST)
        scores -= self._centres
        scores /= self._linear_units * self._units
        np.arcsinh(scores, out=scores)
        scores *= self._linear_units * _STEPS
        np.rint(scores, out=scores)
        scores /= _STEPS
        scores[np.isinf(raw)] = np.nan
        return Scaled(raw, scores)

    def unscaled(self, feature: int, score: float) -> float:
        plan = self.plans[feature]
        units = plan.linear_units * float(np.sinh(score / plan.linear_units))
        return plan.centre + plan.unit * units

    def summarise(self, numbers: Scaled, times: Counts | None) -> Summary:
        raw = numbers.raw
        rows = raw.shape[1]
        is_missing = np.isnan(raw)
        is_usable = np.isfinite(raw)
        usable = is_usable.sum(axis=1)
        missing = is_missing.sum(axis=1)
        alone = (is_missing & ~is_missing[self.gap_partners]).sum(axis=1)
        is_far = (raw < self.least - self._far) | (raw > self.greatest + self._far)

        ordered = np.sort(numbers.scores, axis=1)  # NaN comes last
        low, middle, high = _low_middle_and_high(ordered, usable)
        with np.errstate(all="ignore"):
            values = np.column_stack([
                low,
                middle,
                high,
                np.nansum(numbers.scores, axis=1) / usable,
                self._log_sizes(raw, is_usable, usable),
                np.log(high - low + _LEAST_SPREAD),
                _log_roughness(numbers.scores, times),
                self._correlations(numbers.scores, middle),
                angle(commonest_shares(ordered)),
                angle((is_far & is_usable).sum(axis=1) / usable),
                angle(missing / rows),
                np.where(self.gap_partners < 0, np.nan, angle(alone / rows)),
                angle((rows - usable - missing) / rows),
            ])  # fmt: skip
        values[usable < FEWEST_VALUES, :_OF_VALUES] = np.nan
        counts = np.full(values.shape, float(rows))
        counts[:, :_OF_VALUES] = usable[:, None]
        return Summary(values, counts)

    def _log_sizes(self, raw: Floats, is_usable: Mask, usable: Counts) -> Floats:
        """The logarithm of the mean size, without the largest twentieth. A new unit moves it."""
        sizes = np.sort(np.where(is_usable, np.minimum(np.abs(raw), LARGEST), np.nan), axis=1)
        kept = usable - usable // 20
        means = _mean_between(_running_sums(sizes), np.zeros_like(kept), kept)
        logarithms: Floats = np.log(means + self._least_sizes[:, 0])
        logarithms[(raw < 0).any(axis=1)] = np.nan
        return logarithms

    def _correlations(self, scores: Floats, middle: Floats) -> Floats:
        """Each feature's with its partner, in the rows that have both."""
        correlations = np.full(len(scores), np.nan)
        paired = np.flatnonzero(self._partners >= 0)
        if not len(paired):
            return correlations
        centred = (scores - np.rint(middle)[:, None]).clip(-_CORRELATED_UNITS, _CORRELATED_UNITS)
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


def _log_roughness(scores: Floats, times: Counts | None) -> Floats:
    """The logarithm of the mean step from one row to the next. Noise raises it in a smooth feature.

    It is NaN unless the times give the rows one order.
    """
    unknown = np.full(len(scores), np.nan)
    if times is None or len(times) < FEWEST_VALUES:
        return unknown
    order = times.argsort()
    if not np.diff(times[order]).all():
        return unknown
    steps = np.abs(np.diff(scores[:, order[:_MOST_STEPS]], axis=1))
    counts = np.count_nonzero(~np.isnan(steps), axis=1)
    roughness: Floats = np.log(np.nansum(steps, axis=1) / counts + _LEAST_SPREAD)
    return roughness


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
