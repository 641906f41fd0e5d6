"""A feature that is a number."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.special import kolmogorov

from driftseal.checks.features.feature import (
    DISTRIBUTION,
    FEWEST_KNOWN,
    Feature,
    FeatureStats,
    Rules,
    Signal,
    both_ways,
    share_change,
)
from driftseal.checks.features.policy import FurtherTests
from driftseal.checks.features.result import OffModeValuesChanged, OutOfRange, share_changed
from driftseal.checks.histogram import Histogram, Numbers
from driftseal.detectors.ks import ks_p_value, largest_gap
from driftseal.detectors.rank_correlation import coarse_ranks, octiles
from driftseal.detectors.shares import change_p_value, rise_p_value
from driftseal.detectors.ties import CommonValues, piles

Side = Literal["above", "below"]

_QUANTILES = (np.arange(40) + 0.5) / 40
_DOMINANT_SHARE = 0.8
_TAIL = 50  # each tail is one part in so many of the reference
_FAR = 20  # spans past the range. A few values often miss half of their own distribution, but not by so much
_LARGEST = 1e300  # so that differences do not overflow


class NumericFeature(Feature):
    further_tests: tuple[str, ...] = (
        "missing",
        "invalid",
        "pile_up",
        "new_value",
        "below_range",
        "above_range",
        "tails",
        "relation",
    )

    def __init__(self, rules: Rules, reference: pa.ChunkedArray) -> None:
        super().__init__(rules, len(reference))
        self._reference = Numbers.of(reference.to_numpy())
        self._histogram, values = Histogram(self._reference), self._reference.observed
        self._common = (
            CommonValues(values.clip(-_LARGEST, _LARGEST), rules.tolerance)
            if rules.tolerance
            else None
        )
        self._octiles = octiles(values)
        self._mode: float | None = None
        if rules.further and len(values):
            self._watch_mode(_dominant_value(values))
            self._range = _Range(values)
            self._shape = _Shape(values) if rules.calibrated else None

    def follow_as(self, whole: Feature) -> None:
        assert isinstance(whole, NumericFeature)
        self._watch_mode(whole._mode)

    def _watch_mode(self, mode: float | None) -> None:
        self._mode = mode
        own = ("off_mode", "off_mode_values") if mode is not None else ()
        self.further_tests = NumericFeature.further_tests + own

    def read(
        self, column: pa.ChunkedArray, ranks: NDArray[np.float32] | None, calibrating: bool
    ) -> FeatureStats:
        rules, values = self.rules, column.to_numpy()
        live = Numbers.of(values)
        if self._common:
            self._common.restore(live.observed)
        if ranks is not None:
            coarse_ranks(values, self._octiles, ranks)
        n, m = len(self._reference.observed), len(live.observed)
        stats = self._gaps(self._reference, live, len(values), calibrating)
        stats.figures |= {"kind": "numeric", "reference_observed": n, "live_observed": m}
        if not calibrating:
            stats.chart = self._histogram.chart(live)
        if min(n, m) < max(1, rules.minimum_observed or 0):
            stats.figures["state"] = "INSUFFICIENT_DATA"
            if (
                rules.minimum_observed is None
            ):  # the standard leaves an empty column's missingness unjudged
                stats.signals.clear()
        if n and m and (rules.further or "state" not in stats.figures):
            self._compare(live.observed, stats, calibrating)
        return stats

    def rank_reference(self, reference: pa.ChunkedArray, ranks: NDArray[np.float32]) -> None:
        coarse_ranks(reference.to_numpy(), self._octiles, ranks)

    def _compare(self, live: NDArray[np.float64], stats: FeatureStats, calibrating: bool) -> None:
        rules, reference = self.rules, self._reference.observed
        n, m, gap = len(reference), len(live), largest_gap(reference, live)
        distance = gap / (n * m)
        measures: tuple[float, ...] = ()
        p_value = (
            float(kolmogorov(distance * math.sqrt(n * m / (n + m))))
            if calibrating
            else ks_p_value(gap, n, m)
        )
        if not calibrating and "state" not in stats.figures:
            stats.figures |= {
                "ks_statistic": round(distance, 6),
                "p_value": round(p_value, 8),
                "corrected_alpha": rules.alpha,
            }
            stats.effect = max(stats.effect, distance)
        if rules.further:
            stats.signals += self._pile_ups(live, rules.further, calibrating)
            stats.signals += self._extremes(live, rules.further, calibrating)
            stats.signals += self._off_mode(live, rules.further, calibrating)
            if self._shape:
                stats.level, shape = self._shape.change(live)
                measures = (distance, *both_ways(*shape))
        stats.signals.append(
            Signal(
                DISTRIBUTION,
                distance,
                distance >= rules.minimum_distance,
                p_value,
                rules.alpha,
                measures,
            )
        )

    def _pile_ups(
        self, live: NDArray[np.float64], further: FurtherTests, every: bool
    ) -> Iterator[Signal]:
        """At a value that the reference has, and at a new one, such as a default: ordinary windows seldom do that."""
        reference, floor = self._reference.observed, further.minimum_pile_up
        n, m = len(reference), len(live)
        worst = dict.fromkeys(("pile_up", "new_value") if every else (), (0.0, 0.0, 0, 0))
        if len(found := piles(live, max(2, math.ceil(floor * m)))):
            values, counts, lows, highs = found.T
            # Live values may only be rounded more coarsely, so all that would round to a value count for it.
            rounding_to = reference.searchsorted(highs, "right") - reference.searchsorted(lows)
            known = reference.take(reference.searchsorted(values), mode="clip") == values
            known |= (values < self._range.cuts[1]) | (
                values > self._range.cuts[2]
            )  # tails have gaps anyway
            effects = counts / m - rounding_to / n
            for at in np.flatnonzero(effects > (0 if every else floor)).tolist():
                test, pile = (
                    "pile_up" if known[at] else "new_value",
                    (effects[at], values[at], rounding_to[at], counts[at]),
                )
                worst[test] = max(worst.get(test, pile), pile)
        for test, (effect, value, before, after) in worst.items():
            p_value = min(
                1.0, rise_p_value(before, n, after, m) / floor
            )  # the worst of that many values
            explain = partial(share_changed, "exactly", before / n, after / m, value)
            yield Signal(
                test, float(effect), effect > floor, p_value, self.further_alpha, (effect,), explain
            )

    def _off_mode(
        self, live: NDArray[np.float64], further: FurtherTests, every: bool
    ) -> Iterator[Signal]:
        """How often a number differs from its usual value, and what it is then.

        A KS distance sees neither, since both move only a small share of the rows.
        """
        if self._mode is None:
            return
        reference = self._reference.observed
        before = reference[reference != self._mode]
        after = live[live != self._mode]
        was = len(before) / len(reference)
        now = len(after) / len(live)
        floor = max(further.minimum_rare_change, (further.minimum_rare_ratio - 1) * min(was, now))
        large = abs(now - was) >= floor
        if large or every:
            p_value = change_p_value(len(before), len(reference), len(after), len(live))
            explain = partial(share_changed, "not", was, now, self._mode)
            measures = both_ways(share_change(was, now))
            yield Signal(
                "off_mode", abs(now - was), large, p_value, self.further_alpha, measures, explain
            )
        if len(before) and len(after):
            gap = largest_gap(before, after)
            distance = gap / (len(before) * len(after))
            effect = distance * max(was, now)
            large = (
                distance >= self.rules.minimum_distance and effect >= further.minimum_out_of_range
            )
            if large or every:
                p_value = ks_p_value(gap, len(before), len(after))
                explain_values = partial(_explain_off_mode, self._mode, before, after)
                yield Signal(
                    "off_mode_values",
                    effect,
                    large,
                    p_value,
                    self.further_alpha,
                    (distance,),
                    explain_values,
                )

    def _extremes(
        self, live: NDArray[np.float64], further: FurtherTests, every: bool
    ) -> Iterator[Signal]:
        n, m, known = len(self._reference.observed), len(live), self._range
        below, low, not_high, not_above = live.searchsorted(known.cuts).tolist()
        sides: list[tuple[Side, int, float]] = [
            ("below", below, known.least),
            ("above", m - not_above, known.greatest),
        ]
        for side, count, edge in sides:
            if (large := count >= max(1, further.minimum_out_of_range * m)) or every:
                typical = (
                    float(live[count // 2 if side == "below" else -1 - count // 2])
                    if count
                    else edge
                )
                spans = min(_LARGEST, abs(typical - edge) / known.span)
                certain = n >= FEWEST_KNOWN and spans > _FAR and self._is_certain(0, count, m)
                p_value, measures = (
                    0.0 if certain else rise_p_value(0, n, count, m),
                    (math.log1p(spans),),
                )
                explain_excess = partial(known.explain_excess, side, count / m, typical)
                yield Signal(
                    f"{side}_range",
                    count / m,
                    large,
                    p_value,
                    self.further_alpha,
                    measures,
                    explain_excess,
                )

        lower, upper = low / m - known.low / n, (m - not_high) / m - known.high / n
        effect, tails = max(0.0, lower, upper), ((known.low, low), (known.high, m - not_high))
        before, after = tails[upper > lower]
        large = (
            effect >= further.minimum_rare_change
            and after / m >= further.minimum_rare_ratio * before / n
        )
        if large or every:
            p_value = min(1.0, 2 * rise_p_value(before, n, after, m))
            changes = tuple(share_change(usual / n, seen / m) for usual, seen in tails)
            side = "above" if upper > lower else "below"
            cut = min(known.cuts.item(2 if side == "above" else 1), _LARGEST)
            explain = partial(share_changed, side, before / n, after / m, cut)
            yield Signal("tails", effect, large, p_value, self.further_alpha, changes, explain)


def _dominant_value(ordered: NDArray[np.float64]) -> float | None:
    median = ordered.item(len(ordered) // 2)
    count = ordered.searchsorted(median, "right") - ordered.searchsorted(median)
    return median if count >= _DOMINANT_SHARE * len(ordered) else None


def _explain_off_mode(
    mode: float, reference: NDArray[np.float64], live: NDArray[np.float64]
) -> OffModeValuesChanged:
    """Both samples are sorted."""
    return OffModeValuesChanged(
        mode=mode,
        reference_median=reference.item(len(reference) // 2),
        live_median=live.item(len(live) // 2),
    )


class _Range:
    """Where the reference's tails begin, and where values become unlike any in it."""

    def __init__(self, values: NDArray[np.float64]) -> None:
        depth = len(values) // _TAIL
        self.least, low, high, self.greatest = map(values.item, (0, depth, -1 - depth, -1))
        self.span = (high - low) or (self.greatest - self.least) or abs(high) or 1.0
        # A long tail sets new records often, so it gets as much room again.
        room = (self.greatest - self.least and self.span) / 20
        floor, ceiling = (
            self.least - (low - self.least) - room,
            self.greatest + (self.greatest - high) + room,
        )
        if (
            self.least >= 0 and self.least <= room
        ):  # an amount or count that reaches zero does not pass it
            floor = max(floor, 0.0)
        self.cuts = np.array(
            [floor, low, math.nextafter(high, math.inf), math.nextafter(ceiling, math.inf)]
        )
        self.low, not_high = values.searchsorted(self.cuts[1:3]).tolist()
        self.high = len(values) - not_high

    def explain_excess(self, side: Side, share: float, example: float) -> OutOfRange:
        return OutOfRange(
            side=side,
            live=round(share, 6),
            example=example,
            reference_least=self.least,
            reference_greatest=self.greatest,
        )


class _Shape:
    """Where a window's low, middle and high values lie, and how widely they spread.

    A KS distance stops at 1, which a season's ordinary windows come near. These do not. Far values count by their
    logarithm, so that a long tail does not decide them.
    """

    def __init__(self, values: NDArray[np.float64]) -> None:
        low, self._centre, high = map(
            values.item, (len(values) // 10, len(values) // 2, -1 - len(values) // 10)
        )
        self._unit = min(
            _LARGEST, (high - low) or float(values[-1]) - float(values[0]) or abs(high) or 1.0
        )
        quantiles = self._quantiles(values)
        self._spread, self._own = float(quantiles.std()) or 1.0, self._summary(quantiles)

    def change(self, live: NDArray[np.float64]) -> tuple[float, list[float]]:
        """The move of the mean in standard deviations, and of each part of the shape."""
        moves = [
            now - before
            for now, before in zip(self._summary(self._quantiles(live)), self._own, strict=True)
        ]
        return moves[1] / self._spread, moves

    def _quantiles(self, ordered: NDArray[np.float64]) -> NDArray[np.float64]:
        with np.errstate(over="ignore"):
            scaled = (
                ordered[(_QUANTILES * len(ordered)).astype(np.intp)] - self._centre
            ) / self._unit
        compressed: NDArray[np.float64] = np.arcsinh(
            np.minimum(np.maximum(scaled, -_LARGEST), _LARGEST)
        )
        return compressed

    @staticmethod
    def _summary(quantiles: NDArray[np.float64]) -> tuple[float, ...]:
        values = quantiles.tolist()
        low, high = sum(values[:4]) / 4, sum(values[-4:]) / 4
        return low, sum(values) / len(values), high, math.log(high - low + 0.05)
