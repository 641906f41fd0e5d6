"""The further tests of a numeric feature: faults in too few rows to move a KS distance."""

import math
from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftseal.checks.features.feature import (
    FEWEST_KNOWN,
    Feature,
    Signal,
    both_ways,
    share_change,
)
from driftseal.checks.features.policy import FurtherTests
from driftseal.checks.features.result import OffModeValuesChanged, OutOfRange, share_changed
from driftseal.detectors.ks import ks_p_value, largest_gap
from driftseal.detectors.shares import change_p_value, rise_p_value
from driftseal.detectors.ties import piles

Side = Literal["above", "below"]
Sorted = NDArray[np.float64]  # finite values, least first

LARGEST = 1e300  # values are clipped to this, so that their differences do not overflow
_ROWS_PER_TAIL_ROW = 50  # so each tail is 2% of the reference
# A small reference often misses half of its own distribution, but never by this many spans.
_FAR_SPANS = 20


class ReferenceRange:
    """Where the reference's tails begin, and where values become unlike any in it."""

    def __init__(self, values: Sorted) -> None:
        depth = len(values) // _ROWS_PER_TAIL_ROW
        low = values.item(depth)
        high = values.item(-1 - depth)
        self.least = values.item(0)
        self.greatest = values.item(-1)
        width = self.greatest - self.least
        self.span = (high - low) or width or abs(high) or 1.0

        # A long tail often sets new records, so the range is widened by each tail's own length.
        margin = self.span / 20 if width else 0.0
        floor = self.least - (low - self.least) - margin
        ceiling = self.greatest + (self.greatest - high) + margin
        if 0 <= self.least <= margin:  # an amount or count that reaches zero does not pass it
            floor = max(floor, 0.0)

        self.low_cut = low  # the lower tail is under this
        self.high_cut = math.nextafter(high, math.inf)  # and the upper tail starts here
        self._cuts = np.array([floor, low, self.high_cut, math.nextafter(ceiling, math.inf)])
        _, self.in_low_tail, self.in_high_tail, _ = self.count(values)

    def count(self, values: Sorted) -> tuple[int, int, int, int]:
        """How many are below the range, in the lower tail, in the upper tail, and above it."""
        below, low, not_high, not_above = values.searchsorted(self._cuts).tolist()
        return below, low, len(values) - not_high, len(values) - not_above

    def explain_excess(self, side: Side, share: float, example: float) -> OutOfRange:
        return OutOfRange(
            side=side,
            live=round(share, 6),
            example=example,
            reference_least=self.least,
            reference_greatest=self.greatest,
        )


class Mode(NamedTuple):
    """The value that most rows have, and the reference's other values."""

    value: float
    others: Sorted


class _Pile(NamedTuple):
    effect: float  # the rise in its share
    value: float
    reference_count: int
    live_count: int


_NO_PILE = _Pile(0.0, 0.0, 0, 0)


class NumericComparison:
    """A window's values beside the reference's, with the counts that several tests share."""

    def __init__(
        self,
        feature: Feature,
        reference: Sorted,
        reference_range: ReferenceRange,
        mode: Mode | None,
        live: Sorted,
        calibrating: bool,
    ) -> None:
        assert feature.rules.further is not None
        self.further: FurtherTests = feature.rules.further
        self.feature = feature
        self.reference = reference
        self.range = reference_range
        self.mode = mode
        self.live = live
        self.calibrating = calibrating
        self.below, self.in_low_tail, self.in_high_tail, self.above = reference_range.count(live)
        self.off_mode = live[live != mode.value] if mode else live
        self.old_value_pile, self.new_value_pile = self._worst_piles()

    def _worst_piles(self) -> tuple[_Pile, _Pile]:
        """The pile that grew most at a value that the reference has, and at one that it lacks."""
        reference = self.reference
        floor = self.further.minimum_pile_up
        found = piles(self.live, max(2, math.ceil(floor * len(self.live))))
        if not len(found):
            return _NO_PILE, _NO_PILE
        values, counts, lows, highs = found.T
        # The window may only be rounded more coarsely, so count all that would round to a value.
        rounding_to = reference.searchsorted(highs, "right") - reference.searchsorted(lows)
        effects = counts / len(self.live) - rounding_to / len(reference)
        is_old_value = reference.take(reference.searchsorted(values), mode="clip") == values
        # The tails are sparse, so a value that they lack is nothing new.
        is_old_value |= (values < self.range.low_cut) | (values > self.range.high_cut)

        old_value_pile = _NO_PILE
        new_value_pile = _NO_PILE
        least_effect = 0 if self.calibrating else floor
        for at in np.flatnonzero(effects > least_effect).tolist():
            pile = _Pile(effects[at], values[at], rounding_to[at], counts[at])
            if is_old_value[at]:
                old_value_pile = max(old_value_pile, pile)
            else:
                new_value_pile = max(new_value_pile, pile)
        return old_value_pile, new_value_pile


def _pile_up(comparison: NumericComparison) -> Signal | None:
    """A value that sticks, or a cap."""
    return _pile_signal(comparison, comparison.old_value_pile)


def _new_value(comparison: NumericComparison) -> Signal | None:
    """A pile at a new value, such as a default. Ordinary windows seldom have one."""
    return _pile_signal(comparison, comparison.new_value_pile)


def _pile_signal(comparison: NumericComparison, pile: _Pile) -> Signal | None:
    if pile is _NO_PILE and not comparison.calibrating:
        return None
    floor = comparison.further.minimum_pile_up
    n = len(comparison.reference)
    m = len(comparison.live)
    single_p_value = rise_p_value(pile.reference_count, n, pile.live_count, m)
    p_value = min(1.0, single_p_value / floor)  # it is the worst of up to 1 / floor piles
    share_before = pile.reference_count / n
    explain = partial(share_changed, "exactly", share_before, pile.live_count / m, pile.value)
    return Signal(
        effect=float(pile.effect),
        reaches_floor=pile.effect > floor,
        p_value=p_value,
        measures=(pile.effect,),
        explain=explain,
    )


def _below_range(comparison: NumericComparison) -> Signal | None:
    if not comparison.below and not comparison.calibrating:
        return None
    return _range_signal(comparison, "below", comparison.below)


def _above_range(comparison: NumericComparison) -> Signal | None:
    if not comparison.above and not comparison.calibrating:
        return None
    return _range_signal(comparison, "above", comparison.above)


def _range_signal(comparison: NumericComparison, side: Side, count: int) -> Signal | None:
    """Sentinels such as -999, and wrong units."""
    n = len(comparison.reference)
    m = len(comparison.live)
    reaches_floor = count >= max(1, comparison.further.minimum_out_of_range * m)
    if not reaches_floor and not comparison.calibrating:
        return None
    if side == "below":
        edge = comparison.range.least
        middle = count // 2
    else:
        edge = comparison.range.greatest
        middle = -1 - count // 2
    typical = comparison.live.item(middle) if count else edge
    spans = min(LARGEST, abs(typical - edge) / comparison.range.span)
    is_far = n >= FEWEST_KNOWN and spans > _FAR_SPANS
    is_certain = is_far and comparison.feature.is_certain(0, count, m)
    p_value = 0.0 if is_certain else rise_p_value(0, n, count, m)
    explain = partial(comparison.range.explain_excess, side, count / m, typical)
    return Signal(
        effect=count / m,
        reaches_floor=reaches_floor,
        p_value=p_value,
        measures=(math.log1p(spans),),
        explain=explain,
    )


def _tails(comparison: NumericComparison) -> Signal | None:
    """More values in either of the reference's tails."""
    reference_range = comparison.range
    n = len(comparison.reference)
    m = len(comparison.live)
    low_rise = comparison.in_low_tail / m - reference_range.in_low_tail / n
    high_rise = comparison.in_high_tail / m - reference_range.in_high_tail / n
    effect = max(0.0, low_rise, high_rise)
    side: Side
    if high_rise > low_rise:
        side = "above"
        cut = reference_range.high_cut
        before = reference_range.in_high_tail
        after = comparison.in_high_tail
    else:
        side = "below"
        cut = reference_range.low_cut
        before = reference_range.in_low_tail
        after = comparison.in_low_tail
    has_multiplied = after / m >= comparison.further.minimum_rare_ratio * before / n
    reaches_floor = has_multiplied and effect >= comparison.further.minimum_rare_change
    if not reaches_floor and not comparison.calibrating:
        return None
    p_value = min(1.0, 2 * rise_p_value(before, n, after, m))
    measures = (
        share_change(reference_range.in_low_tail / n, comparison.in_low_tail / m),
        share_change(reference_range.in_high_tail / n, comparison.in_high_tail / m),
    )
    explain = partial(share_changed, side, before / n, after / m, min(cut, LARGEST))
    return Signal(
        effect=effect,
        reaches_floor=reaches_floor,
        p_value=p_value,
        measures=measures,
        explain=explain,
    )


def _off_mode(comparison: NumericComparison) -> Signal | None:
    """How often a number differs from its usual value."""
    assert comparison.mode is not None
    before = len(comparison.mode.others)
    after = len(comparison.off_mode)
    share_before = before / len(comparison.reference)
    share_after = after / len(comparison.live)
    effect = abs(share_after - share_before)
    by_ratio = (comparison.further.minimum_rare_ratio - 1) * min(share_before, share_after)
    reaches_floor = effect >= max(comparison.further.minimum_rare_change, by_ratio)
    if not reaches_floor and not comparison.calibrating:
        return None
    p_value = change_p_value(before, len(comparison.reference), after, len(comparison.live))
    measures = both_ways(share_change(share_before, share_after))
    explain = partial(share_changed, "not", share_before, share_after, comparison.mode.value)
    return Signal(
        effect=effect,
        reaches_floor=reaches_floor,
        p_value=p_value,
        measures=measures,
        explain=explain,
    )


def _off_mode_values(comparison: NumericComparison) -> Signal | None:
    """What a number is when it differs from its usual value."""
    assert comparison.mode is not None
    before = comparison.mode.others
    after = comparison.off_mode
    if not len(before) or not len(after):
        return None
    gap = largest_gap(before, after)
    distance = gap / (len(before) * len(after))
    share_before = len(before) / len(comparison.reference)
    share_after = len(after) / len(comparison.live)
    effect = distance * max(share_before, share_after)
    is_distant = distance >= comparison.feature.rules.minimum_distance
    reaches_floor = is_distant and effect >= comparison.further.minimum_out_of_range
    if not reaches_floor and not comparison.calibrating:
        return None
    p_value = ks_p_value(gap, len(before), len(after))
    explain = partial(_explain_off_mode, comparison.mode.value, before, after)
    return Signal(
        effect=effect,
        reaches_floor=reaches_floor,
        p_value=p_value,
        measures=(distance,),
        explain=explain,
    )


def _explain_off_mode(mode: float, reference: Sorted, live: Sorted) -> OffModeValuesChanged:
    return OffModeValuesChanged(
        mode=mode,
        reference_median=reference.item(len(reference) // 2),
        live_median=live.item(len(live) // 2),
    )


NumericTest = Callable[[NumericComparison], Signal | None]

# A line here both runs a test and gives it a part of the alpha. Of those that fail, the first
# explains the finding.
NUMERIC_TESTS: dict[str, NumericTest] = {
    "pile_up": _pile_up,
    "new_value": _new_value,
    "below_range": _below_range,
    "above_range": _above_range,
    "tails": _tails,
}
MODE_TESTS: dict[str, NumericTest] = {  # only for a number that has a mode
    "off_mode": _off_mode,
    "off_mode_values": _off_mode_values,
}
