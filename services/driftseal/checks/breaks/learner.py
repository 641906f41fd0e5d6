"""What a window teaches the memory: usual moves, levels, and which breaks have lasted."""

import numpy as np

from driftseal.checks.breaks.memory import Memory
from driftseal.checks.breaks.policy import BreaksPolicy
from driftseal.checks.breaks.series import Floats, Mask
from driftseal.checks.breaks.summaries import Summaries
from driftseal.checks.breaks.tracker import ERRATIC, Moves
from driftseal.contracts.time import DAY

_LEVEL_RATE = 0.3  # the weight of a new window in the level
_LEAST_RATE = 0.02  # a smaller step would be lost in half precision
_LEARNED_SHARE = 0.6  # of the limit: no window teaches a larger move, so a fault hides no other
_FORMER_KEPT = 5  # times the windows in which a break settles


class Learner:
    def __init__(self, policy: BreaksPolicy, summaries: Summaries, window_length: int) -> None:
        self._policy = policy
        self._summaries = summaries
        self._slow_rate = min(_LEVEL_RATE, max(_LEAST_RATE, window_length / DAY / 2))
        is_erratic = summaries.of_statistics("correlation")
        self._learned_shares = _LEARNED_SHARE / np.where(is_erratic, ERRATIC, 1)
        self._correlations, self._partners = summaries.correlations()
        self._is_paired = np.array(
            [each.partner is not None for each in summaries.plan.numbers], bool
        )

    def learn(self, memory: Memory, moves: Moves, windows: int, is_trusted: bool = False) -> Memory:
        """The memory after this window. `windows` counts those that it has learned from before.

        A trusted window is one of the baseline's, which is ordinary however far it moved.
        """
        is_held = self._held(moves.is_broken & (not is_trusted))
        has_value = ~np.isnan(moves.values)
        held = np.where(is_held, memory.held + 1, np.where(has_value, 0, memory.held))
        settles = held >= self._policy.settles_after

        # Of a break, only the first window counts as a move.
        teaches = ~is_held | (memory.held == 0)
        rise, fall = self._usual_moves(memory, moves, teaches, windows, is_trusted)
        level, slow_level = self._levels(memory, moves, has_value & ~is_held, has_value & settles)
        former, former_age = self._former_levels(memory, moves, settles)
        return Memory(level, slow_level, rise, fall, np.where(settles, 0, held), former, former_age)

    def _held(self, is_broken: Mask) -> Mask:
        """Every series of a broken feature, so that none takes in its part of the fault."""
        is_held = self._summaries.of_whole_features(is_broken)
        # Each number has one correlation, so a partner's own shows whether that partner is held.
        is_held[self._correlations] |= is_held[self._correlations][self._partners] & self._is_paired
        return is_held

    def _usual_moves(
        self, memory: Memory, moves: Moves, teaches: Mask, windows: int, is_trusted: bool
    ) -> tuple[Floats, Floats]:
        move = moves.values - moves.expected
        sizes = np.abs(move)
        if not is_trusted:
            sizes = np.minimum(sizes, self._learned_shares * moves.limits)
        rate = max(1 / self._policy.remembered_windows, 2 / (windows + 3))
        rise = _toward(memory.rise, sizes, rate, teaches & (move > 0))
        fall = _toward(memory.fall, sizes, rate, teaches & (move < 0))
        return rise, fall

    def _levels(
        self, memory: Memory, moves: Moves, follows: Mask, settles: Mask
    ) -> tuple[Floats, Floats]:
        """Each takes a step towards the value. Both jump to one that is expected but far away."""
        move = moves.values - moves.expected
        target = moves.expected + move.clip(-moves.limits, moves.limits)
        level = memory.level + _LEVEL_RATE * np.where(follows, target - memory.level, 0)
        slow_step = self._slow_rate * np.where(follows, target - memory.slow_level, 0)
        is_far = np.isnan(memory.level) | (np.abs(target - level) > moves.limits)
        jumps = settles | (follows & is_far)
        slow_level = np.where(jumps, moves.values, memory.slow_level + slow_step)
        return np.where(jumps, moves.values, level), slow_level

    def _former_levels(self, memory: Memory, moves: Moves, settles: Mask) -> tuple[Floats, Floats]:
        """A feature keeps its levels from before a lasting break until it is back, or long mild."""
        has_former = ~np.isnan(memory.former)
        if not has_former.any() and not settles.any():
            return memory.former, memory.former_age
        of_features = self._summaries.of_whole_features
        is_away = np.abs(moves.values - memory.former) > moves.limits
        was_measured = of_features(has_former & ~np.isnan(moves.values))
        is_back = was_measured & ~of_features(is_away)
        age = np.where(was_measured, memory.former_age + 1, memory.former_age)
        age[of_features(moves.stays_broken) | settles] = 0

        is_forgotten = is_back | (age > _FORMER_KEPT * self._policy.settles_after)
        former = np.where(is_forgotten, np.nan, memory.former)
        former = np.where(settles & np.isnan(former), memory.level, former)
        return former, np.where(np.isnan(former), 0, age)


def _toward(usual: Floats, sizes: Floats, rate: float, where: Mask) -> Floats:
    """A running mean of fourth powers, which remembers the few large moves, such as storms."""
    powers = (1 - rate) * np.square(np.square(usual)) + rate * np.square(np.square(sizes))
    return np.where(where, np.sqrt(np.sqrt(powers)), usual)
