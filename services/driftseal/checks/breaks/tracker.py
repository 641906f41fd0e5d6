"""Judges each series against its recent level."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from driftseal.checks.breaks.memory import Memory
from driftseal.checks.breaks.policy import BreaksPolicy
from driftseal.checks.breaks.series import Floats, Mask, Statistic
from driftseal.checks.breaks.summaries import Summaries

_LEVEL_NOISE = 1.3  # a move is between two estimates, so its variance is this much greater
_OTHER_SIDE = 0.5  # a usual rise is at least this share of the usual fall, and the reverse
_TOGETHER = 0.55  # of their limits is enough where low, middle and high values all move one way
_GROSS = 2.5  # limits. A break that large never becomes ordinary by lasting.
_JOINT_SHARE = 0.3  # of a feature's move: a partner that makes as much moves with it
_JOINT_FACTOR = 1.5  # limits. In one of many slices, a joint move must be gross.
ERRATIC = 2  # margins, for a correlation, whose ordinary moves are now and then wild
_NEVER_SEEN = 0.05  # the arcsine of a share of 0.25%
_NEVER_SEEN_NOISE = 0.8  # a share of about none varies less than the arcsine scale says
_LAPSE = 1  # window in which a lasting break may look mild, and still go on

# Ordinary traffic does not come to have more of these, so a rise stays a break while it lasts.
_DEFECTS: tuple[Statistic, ...] = ("missing", "missing_alone", "invalid", "constant", "commonest")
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
        noise: Floats,
        ordinary_moves: Floats | float = 0.0,
    ) -> None:
        """`noise` is each series' standard error in one row. No ordinary move is a break."""
        self._features = summaries.features
        statistics = [series.statistic for series in summaries.series]
        missing_in_slice = summaries.of_statistics("missing") & summaries.in_slice
        floors = np.array([_FLOORS[statistic] for statistic in statistics])
        floors[missing_in_slice] = _MISSING_IN_SLICE_FLOOR
        self._floors = np.maximum(policy.minimum_move * floors, ordinary_moves)
        self._margins = policy.margin * np.where(summaries.of_statistics("correlation"), ERRATIC, 1)
        deviations = -ndtri(policy.alpha / len(floors) / 2)
        self._chance = round(float(deviations), 3) * noise * np.sqrt(_LEVEL_NOISE)

        self._is_rare_share = summaries.of_statistics(*_RARE_SHARES) & ~summaries.in_slice
        self.is_defect = summaries.of_statistics(*_DEFECTS)
        self._only_rises = summaries.of_statistics(*_ONLY_RISES) | missing_in_slice
        self._lows = np.flatnonzero(summaries.of_statistics("low"))
        self._correlations, self._partners = summaries.correlations()
        self._pairs = summaries.paired_series()
        self._joint_factors = np.where(summaries.in_slice, _GROSS, _JOINT_FACTOR)[self._pairs[0]]

    def judge(
        self,
        memory: Memory,
        values: Floats,
        counts: Floats,
        known: Range | None = None,
        is_gone: Mask | bool = False,
    ) -> Moves:
        """`values` are without their cycles. Any within `known` is expected too.

        `is_gone` marks the shares of segments without rows, which need reach no floor.
        """
        # Whatever lies between its levels is no news, and so neither is the end of a break.
        lowest = np.fmin(np.minimum(memory.level, memory.slow_level), memory.former)
        highest = np.fmax(np.maximum(memory.level, memory.slow_level), memory.former)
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
        if np.any(is_gone):
            by_habit = self._limits_of_habit(memory, moves > 0)
            unlikely = np.maximum(by_habit, self._limits_of_chance(memory, counts))
            scores[is_gone & (-moves > unlikely)] = np.inf

        from_former = values - memory.former
        is_gross = np.abs(from_former) > _GROSS * limits
        stays_broken = np.where(self.is_defect, from_former > limits, is_gross)
        stays_broken &= memory.former_age <= _LAPSE
        self._excuse_correlations(scores, (scores > 1) | stays_broken)
        return Moves(values, expected, limits, scores > 1, stays_broken)

    def _limits(self, memory: Memory, rises: Mask, counts: Floats) -> Floats:
        """A break is large in itself, beyond the usual moves, and beyond chance."""
        by_habit = self._limits_of_habit(memory, rises)
        by_chance = self._limits_of_chance(memory, counts)
        limits: Floats = np.maximum(np.maximum(by_habit, by_chance), self._floors)
        return limits

    def _limits_of_habit(self, memory: Memory, rises: Mask) -> Floats:
        own_side = np.where(rises, memory.rise, memory.fall)
        other_side = np.where(rises, memory.fall, memory.rise)
        limits: Floats = self._margins * np.maximum(own_side, _OTHER_SIDE * other_side)
        return limits

    def _limits_of_chance(self, memory: Memory, counts: Floats) -> Floats:
        limits: Floats = self._chance / np.sqrt(np.maximum(counts, 1))
        limits[self._is_rare_share & (memory.level < _NEVER_SEEN)] *= _NEVER_SEEN_NOISE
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
