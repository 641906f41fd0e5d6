"""A feature that is a number."""

import math
from operator import sub

import numpy as np
import pyarrow as pa
from scipy.special import kolmogorov

from driftseal.checks.features.feature import (
    DISTRIBUTION,
    Feature,
    FeatureStats,
    Ranks,
    Rules,
    Signal,
    both_ways,
)
from driftseal.checks.features.numeric_tests import (
    LARGEST,
    MODE_TESTS,
    NUMERIC_TESTS,
    Mode,
    NumericComparison,
    ReferenceRange,
    Sorted,
)
from driftseal.checks.histogram import Histogram, Numbers
from driftseal.detectors.ks import ks_p_value, largest_gap
from driftseal.detectors.rank_correlation import coarse_ranks, octiles
from driftseal.detectors.ties import CommonValues
from driftseal.rows.column import Column

_QUANTILES = (np.arange(40) + 0.5) / 40
_OUTER_QUANTILES = 4  # the tenth of them at each end
_MODE_SHARE = 0.8  # a value that this share of the reference has is its mode


class NumericFeature(Feature):
    """Compared by the KS test, and by the further tests in `numeric_tests`."""

    def __init__(self, rules: Rules, reference: pa.ChunkedArray) -> None:
        numbers = Numbers.of(reference.to_numpy())
        super().__init__(rules, len(reference), numbers)
        values = numbers.observed
        self._values = values
        self._histogram = Histogram(numbers)
        self._octiles = octiles(values)
        self._common = None
        if rules.tolerance:
            self._common = CommonValues(values.clip(-LARGEST, LARGEST), rules.tolerance)

        self._range = None
        self._shape = None
        mode = None
        if rules.further and len(values):
            mode = _mode_of(values)
            self._range = ReferenceRange(values)
            self._shape = _Shape(values) if rules.calibrated else None
        self._watch_mode(mode)

    def copy_choices(self, whole: Feature) -> None:
        assert isinstance(whole, NumericFeature)
        self._watch_mode(whole._mode.value if whole._mode else None)

    def _watch_mode(self, mode: float | None) -> None:
        self._mode: Mode | None = None
        self.value_tests = NUMERIC_TESTS
        if mode is not None:
            self._mode = Mode(mode, self._values[self._values != mode])
            self.value_tests = NUMERIC_TESTS | MODE_TESTS

    def read(self, column: Column, ranks: Ranks | None, calibrating: bool) -> FeatureStats:
        rules = self.rules
        values = column.numbers
        live = Numbers.of_ordered(column.ordered)
        if self._common:
            live = live._replace(observed=self._common.restored(live.observed))
        if ranks is not None:
            coarse_ranks(values, self._octiles, ranks)

        n = len(self._values)
        m = len(live.observed)
        stats = self._read_gaps(live, len(values), calibrating)
        stats.figures |= {"kind": "numeric", "reference_observed": n, "live_observed": m}
        stats.compared_values = min(n, m)
        if not calibrating:
            stats.chart = self._histogram.chart(live)
        has_enough = stats.compared_values >= (rules.minimum_observed or 1)
        if not has_enough:
            stats.figures["state"] = "INSUFFICIENT_DATA"
            if rules.minimum_observed is None:  # the standard does not judge an empty column
                stats.signals.clear()
        # Too few values to be called clean can still show a fault.
        if has_enough or (rules.further and stats.compared_values):
            self._compare(live.observed, stats, calibrating)
        return stats

    def rank_reference(self, reference: pa.ChunkedArray, ranks: Ranks) -> None:
        coarse_ranks(reference.to_numpy(), self._octiles, ranks)

    def _compare(self, live: Sorted, stats: FeatureStats, calibrating: bool) -> None:
        n = len(self._values)
        m = len(live)
        gap = largest_gap(self._values, live)
        distance = gap / (n * m)
        if calibrating:  # the asymptotic p-value is much faster, and close enough here
            p_value = float(kolmogorov(distance * math.sqrt(n * m / (n + m))))
        else:
            p_value = ks_p_value(gap, n, m)
        if not calibrating and "state" not in stats.figures:
            stats.figures |= {
                "ks_statistic": round(distance, 6),
                "p_value": round(p_value, 8),
                "corrected_alpha": self.rules.alpha,
            }
            stats.effect = max(stats.effect, distance)

        if self._range:
            comparison = NumericComparison(
                self, self._values, self._range, self._mode, live, calibrating
            )
            self._run_value_tests(stats, comparison)
        measures: tuple[float, ...] = ()
        if self._shape:
            stats.level, moves = self._shape.change(live)
            measures = (distance, *both_ways(*moves))
        large = distance >= self.rules.minimum_distance
        stats.signals[DISTRIBUTION] = Signal(distance, large, p_value, measures)


def _mode_of(values: Sorted) -> float | None:
    median = values.item(len(values) // 2)
    count = values.searchsorted(median, "right") - values.searchsorted(median)
    return median if count >= _MODE_SHARE * len(values) else None


class _Shape:
    """Where a window's low, middle and high values lie, and how widely they spread.

    A KS distance stops at 1, which a season's ordinary windows come near. These measures have no
    such end. Far values count by their logarithm, so that a long tail does not decide them.
    """

    def __init__(self, values: Sorted) -> None:
        low = values.item(len(values) // 10)
        high = values.item(-1 - len(values) // 10)
        width = values.item(-1) - values.item(0)
        self._centre = values.item(len(values) // 2)
        self._unit = min(LARGEST, (high - low) or width or abs(high) or 1.0)
        quantiles = self._quantiles(values)
        self._deviation = float(quantiles.std()) or 1.0
        self._reference = _summarise(quantiles)

    def change(self, live: Sorted) -> tuple[float, list[float]]:
        """The move of the mean in standard deviations, and the move of each part of the shape."""
        moves = list(map(sub, _summarise(self._quantiles(live)), self._reference))
        return moves[1] / self._deviation, moves

    def _quantiles(self, values: Sorted) -> Sorted:
        quantiles = values[(_QUANTILES * len(values)).astype(np.intp)]
        with np.errstate(over="ignore"):
            scaled = (quantiles - self._centre) / self._unit
        finite = np.minimum(np.maximum(scaled, -LARGEST), LARGEST)
        compressed: Sorted = np.arcsinh(finite)
        return compressed


def _summarise(quantiles: Sorted) -> tuple[float, float, float, float]:
    """The low end, the mean, the high end, and the logarithm of the spread between the ends."""
    values = quantiles.tolist()
    low = sum(values[:_OUTER_QUANTILES]) / _OUTER_QUANTILES
    high = sum(values[-_OUTER_QUANTILES:]) / _OUTER_QUANTILES
    mean = sum(values) / len(values)
    return low, mean, high, math.log(high - low + 0.05)  # a constant window has no spread
