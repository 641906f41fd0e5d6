"""The alarm budget, which holds false cases to a rate that the policy sets.

Two rules open a case: a limit for one severe window, and a CUSUM (Page 1954) on whether each
window has a finding. Each check on each segment has an equal part, and spends half on each rule.
"""

import math
from dataclasses import dataclass
from typing import Self

from driftseal.contracts.names import BREAKS, SUPPORTING_CHECKS
from driftseal.policy import Policy

_WHEN_DRIFTING = 0.5  # the share of windows with a finding that the CUSUM is tuned to notice


@dataclass(frozen=True)
class Budget:
    """With the defaults, each finding opens a case and one clean window ends it."""

    rise: float = 0.0  # the evidence that a finding adds
    fall: float = 0.0  # and that a clean window takes away
    enough: float = 0.0  # the evidence that opens a case
    severe_effect: float = 0.0
    severe_p_value: float = 1.0
    clean_windows: int = 1  # in a row, that end a case

    @classmethod
    def of(cls, policy: Policy | None, window_length: int) -> Self:
        """One track's part of the policy's budget."""
        if not policy or not policy.alarm:
            return cls()
        if policy.window and policy.window.clock == "run":
            window_length = policy.window.length  # how often a run comes, however short it is
        alarm = policy.alarm
        checks = len(policy.checks.keys() - SUPPORTING_CHECKS)
        segments = 1 + sum(map(len, policy.segments.values()))
        tracks = checks * segments
        # As shares of windows: those with a false finding, and those that may open a false case.
        ordinary = alarm.window_alpha / tracks
        allowed = window_length / alarm.false_case_every / tracks
        if ordinary <= allowed:
            return cls(clean_windows=alarm.clean_windows_to_recover)
        drifting = max(_WHEN_DRIFTING, (1 + ordinary) / 2)
        return cls(
            rise=math.log(drifting / ordinary),
            fall=math.log((1 - ordinary) / (1 - drifting)),
            # False alarms are at least e^enough windows apart, on average (Lorden 1971).
            enough=math.log(2 / allowed),
            severe_effect=alarm.severe_effect,
            severe_p_value=allowed / 2,
            clean_windows=alarm.clean_windows_to_recover,
        )

    def for_check(self, check: str) -> Self:
        """A break has paid for its false alarms with its own alpha, so it opens a case at once."""
        return type(self)(clean_windows=self.clean_windows) if check == BREAKS else self

    def is_severe(self, effect: float | None, p_value: float | None) -> bool:
        """A check that gives no corrected p-value is judged by its effect alone."""
        is_large = effect is None or effect >= self.severe_effect
        return is_large and (p_value or 0.0) <= self.severe_p_value
