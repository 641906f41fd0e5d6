"""Judges each series against its recent level, and learns from the windows that are not broken."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from driftseal.checks.breaks.memory import Memory
from driftseal.checks.breaks.policy import BreaksPolicy
from driftseal.checks.breaks.series import Floats, Mask, Statistic
from driftseal.checks.breaks.summaries import Summaries
from driftseal.contracts.time import DAY

_LEVEL_RATE = 0.3  # the weight of a new window in the level
_LEVEL_NOISE = 1.3  # a move is between two estimates, so its variance is this much greater
_OTHER_SIDE = 0.5  # a usual rise is at least this share of the usual fall, and the reverse
_LEARNED_SHARE = 0.6  # of the limit: no window teaches a larger move, so a fault hides no other
_TOGETHER = 0.55  # of their limits is enough where low, middle and high values all move one way
_GROSS = 2.5  # limits. A break that large never becomes ordinary by lasting.
_JOINT_SHARE = 0.3  # of a feature's move: a partner that makes as much moves with it
_JOINT_FACTOR = 1.5  # limits. In one of many slices, a joint move must be gross.
_ERRATIC = 2  # margins, for a correlation, whose ordinary moves are now and then wild
_NEVER_SEEN = 0.05  # the arcsine of a share of 0.25%
_NEVER_SEEN_NOISE = 0.8  # a share of about none varies less than the arcsine scale says
_FORMER_KEPT = 10  # times the windows in which a break settles

# Ordinary traffic does not come to have more of these, so a rise stays a break while it lasts.
_DEFECTS: tuple[Statistic, ...] = ("missing", "missing_alone", "invalid", "constant")
_RARE_SHARES: tuple[Statistic, ...] = ("missing", "missing_alone", "invalid", "far_outside")
_ONLY_RISES: tuple[Statistic, ...] = (
    "missing_alone", "invalid", "unlisted", "far_outside", "outside", "constant", "roughness",
)  # fmt: skip

# The least move that is a break, for a policy whose `minimum_move` is 1.
_FLOORS: dict[Statistic, float] = {
    # In the baseline's units, which are about its standard deviations
    "low": 0.3, "middle": 0.25, "high": 0.5, "mean": 0.75,
    # As logarithms of ratios
    "size": 0.8, "spread": 0.6, "roughness": 0.9, "rows": 0.69,
    "correlation": 0.4,
    # As arcsines of shares: 0.15 is from none to 2%, or from 50% to 65%
    "share": 0.12, "commonest": 0.4, "far_outside": 0.1, "unlisted": 0.15, "invalid": 0.15,
    "missing": 0.15, "missing_alone": 0.15, "outside": 0.4, "constant": 1.0,
}  # fmt: skip
_MISSING_IN_SLICE_FLOOR = 0.8


Range = Floats  # a row of lowest values, and a row of highest


class Moves(NamedTuple):
    """One window's series, each against what was expected of it."""

    values: Floats  # without their cycles
    expected: Floats
    limits: Floats
    is_broken: Mask
    """Against its recent level."""
    stays_broken: Mask
    """Against its level before a gross break that has lasted."""


class Tracker:
    def __init__(
        self,
        policy: BreaksPolicy,
        summaries: Summaries,
        window_length: int,
        noise: Floats,
        ordinary_moves: Floats | float = 0.0,
    ) -> None:
        """`noise` is each series' standard error in one row. No ordinary move is a break."""
        self._policy = policy
        self._features = summaries.features
        self._slow_rate = min(_LEVEL_RATE, window_length / DAY / 2)
        statistics = [series.statistic for series in summaries.series]
        missing_in_slice = summaries.of_statistics("missing") & summaries.in_slice
        floors = np.array([_FLOORS[statistic] for statistic in statistics])
        floors[missing_in_slice] = _MISSING_IN_SLICE_FLOOR
        self._floors = np.maximum(policy.minimum_move * floors, ordinary_moves)
        self._margins = policy.margin * np.where(
            summaries.of_statistics("correlation"), _ERRATIC, 1
        )
        self._learned_shares = _LEARNED_SHARE * policy.margin / self._margins
        deviations = -ndtri(policy.alpha / len(floors) / 2)
        self._chance = round(float(deviations), 3) * noise * np.sqrt(_LEVEL_NOISE)

        self._is_rare_share = summaries.of_statistics(*_RARE_SHARES) & ~summaries.in_slice
        self._is_defect = summaries.of_statistics(*_DEFECTS)
        self._only_rises = summaries.of_statistics(*_ONLY_RISES) | missing_in_slice
        self._lows = np.flatnonzero(summaries.of_statistics("low"))
        self._correlations = np.flatnonzero(summaries.of_statistics("correlation"))
        partners = [summaries.series[at].other for at in self._correlations.tolist()]
        numbers = [summaries.feature_numbers.get(name or "", 0) for name in partners]
        self._partners = np.array(numbers, np.intp)
        self._pairs = summaries.paired_series()
        self._joint_factors = np.where(summaries.in_slice, _GROSS, _JOINT_FACTOR)[self._pairs[0]]

    def judge(
        self, memory: Memory, values: Floats, counts: Floats, known: Range | None = None
    ) -> Moves:
        """`values` are without their cycles. Any within `known` is expected too."""
        lowest = np.minimum(memory.level, memory.slow_level)
        highest = np.maximum(memory.level, memory.slow_level)
        if known is not None:
            lowest = np.fmin(lowest, known[0])
            highest = np.fmax(highest, known[1])
        expected = values.clip(lowest, highest)
        moves = values - expected
        limits = self._limits(memory, moves > 0, counts)

        signed_scores = np.where(np.isnan(moves), 0, moves / limits)
        scores = np.abs(signed_scores)
        scores[self._only_rises & (moves < 0)] = 0
        self._add_shifts(signed_scores, scores)
        self._excuse_joint_moves(moves, scores)
        from_former = values - memory.former
        scores[np.abs(from_former) <= limits] = 0  # it is back where it was

        is_gross = np.abs(from_former) > _GROSS * limits
        stays_broken = np.where(self._is_defect, from_former > limits, is_gross)
        stays_broken &= memory.former_age == 0
        self._excuse_correlations(scores, (scores > 1) | stays_broken)
        return Moves(values, expected, limits, scores > 1, stays_broken)

    def _limits(self, memory: Memory, rises: Mask, counts: Floats) -> Floats:
        """A break is large in itself, beyond the usual moves, and beyond chance."""
        own_side = np.where(rises, memory.rise, memory.fall)
        other_side = np.where(rises, memory.fall, memory.rise)
        by_habit = self._margins * np.maximum(own_side, _OTHER_SIDE * other_side)
        by_chance = self._chance / np.sqrt(np.maximum(counts, 1))
        by_chance[self._is_rare_share & (memory.level < _NEVER_SEEN)] *= _NEVER_SEEN_NOISE
        limits: Floats = np.maximum(np.maximum(by_habit, by_chance), self._floors)
        return limits

    def _add_shifts(self, signed_scores: Floats, scores: Floats) -> None:
        """Gives the middle the score of a shift of all values, if that is higher."""
        together = signed_scores[self._lows[:, None] + np.arange(3)]  # low, middle and high
        least = np.maximum(together.min(axis=1), -together.max(axis=1))
        scores[self._lows + 1] = np.maximum(scores[self._lows + 1], least / _TOGETHER)

    def _excuse_joint_moves(self, moves: Floats, scores: Floats) -> None:
        """Related features move together for causes in the world, such as a storm.

        A fault in the data seldom keeps their relation, so a joint move must be larger to count.
        """
        own, partners = self._pairs
        is_joint = np.abs(moves[partners]) >= _JOINT_SHARE * np.abs(moves[own])
        scores[own[is_joint]] /= self._joint_factors[is_joint]

    def _excuse_correlations(self, scores: Floats, is_broken: Mask) -> None:
        """A feature that is broken in itself explains any change in its partner's correlation."""
        is_broken[self._correlations] = False
        broken_features = self._features[is_broken]
        if len(broken_features):
            scores[self._correlations[np.isin(self._partners, broken_features)]] = 0

    def learn(self, memory: Memory, moves: Moves, windows: int, is_trusted: bool = False) -> Memory:
        """The memory after this window. `windows` counts those that it has learned from before.

        A trusted window is one of the baseline's, which is ordinary however far it moved.
        """
        has_value = ~np.isnan(moves.values)
        is_broken = moves.is_broken & (not is_trusted)
        is_held = self._held(is_broken)
        move = moves.values - moves.expected
        is_back = np.abs(moves.values - memory.former) <= moves.limits
        has_returned = is_back & (np.abs(move) > moves.limits)

        sizes = np.abs(move)
        if not is_trusted:
            sizes = np.minimum(sizes, self._learned_shares * moves.limits)
        teaches = ~np.isnan(move) & ~has_returned & (~is_held | (memory.held == 0))
        rate = max(1 / self._policy.remembered_windows, 2 / (windows + 3))
        rise = _toward(memory.rise, sizes, rate, teaches & (move > 0))
        fall = _toward(memory.fall, sizes, rate, teaches & (move <= 0))

        follows = has_value & ~is_held
        target = moves.expected + move.clip(-moves.limits, moves.limits)
        level = memory.level + _LEVEL_RATE * np.where(follows, target - memory.level, 0)
        slow_step = self._slow_rate * np.where(follows, target - memory.slow_level, 0)
        held = np.where(is_held, memory.held + 1, np.where(has_value, 0, memory.held))
        settles = held >= self._policy.settles_after
        is_found = follows & (np.isnan(memory.level) | (np.abs(target - level) > moves.limits))
        starts_anew = has_value & (settles | has_returned | is_found)
        level = np.where(starts_anew, moves.values, level)
        slow_level = np.where(starts_anew, moves.values, memory.slow_level + slow_step)

        former_age = np.where(
            moves.stays_broken | np.isnan(memory.former), 0, memory.former_age + 1
        )
        is_forgotten = is_back | (former_age > _FORMER_KEPT * self._policy.settles_after)
        former = np.where(is_forgotten, np.nan, memory.former)
        former = np.where(settles & is_broken & np.isnan(former), memory.level, former)
        return Memory(level, slow_level, rise, fall, np.where(settles, 0, held), former, former_age)

    def _held(self, is_broken: Mask) -> Mask:
        """Every series of a broken feature, so that none takes in its part of the fault."""
        is_broken_feature = np.zeros(self._features[0] + 1, np.bool_)
        is_broken_feature[self._features[is_broken]] = True
        is_held: Mask = is_broken_feature[self._features]
        is_held[self._correlations] |= is_broken_feature[self._partners]
        return is_held


def _toward(usual: Floats, sizes: Floats, rate: float, where: Mask) -> Floats:
    """A running mean of fourth powers, which remembers the few large moves, such as storms."""
    powers = (1 - rate) * np.square(np.square(usual)) + rate * np.square(np.square(sizes))
    return np.where(where, np.sqrt(np.sqrt(powers)), usual)
