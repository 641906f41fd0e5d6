"""What one window shows of a run that is drifting or unmeasured."""

import logging
from dataclasses import dataclass, field
from datetime import datetime

from driftseal.cases import severity
from driftseal.cases.case import Condition
from driftseal.cases.tracks import Track
from driftseal.checks.result import Result
from driftseal.contracts.spelling import shortened
from driftseal.policy import Policy
from driftseal.policy.severity import Severity
from driftseal.report.features import headline
from driftseal.report.words import no_verdict

log = logging.getLogger(__name__)

_LONGEST_SUMMARY = 600


@dataclass(frozen=True)
class Sighting:
    """The fields of a `Case` that the machine sets."""

    segment: str
    check: str
    condition: Condition
    severity: Severity
    summary: str
    since: datetime
    until: datetime
    windows: int = 0
    reason: str | None = None
    features: list[str] = field(default_factory=list)  # the largest effect first
    effect: float | None = None
    sequence: int | None = None


def sighting_of(
    track: Track, result: Result, policy: Policy | None, sequence: int
) -> Sighting | None:
    """None when this result is no evidence for the track's condition."""
    if track.since is None or track.until is None:
        return None
    if track.condition == "drifting" and result.finding_features:
        effect = result.effect
        grade = severity.of_drift(policy, effect)
        summary = _headline(result)
    elif track.condition == "unmeasured" and result.finding_status == "UNKNOWN":
        effect = None
        grade = severity.of_gap(policy)
        summary = no_verdict(result)
    else:
        return None
    return Sighting(
        segment=track.segment,
        check=track.check,
        condition=track.condition,
        severity=grade,
        summary=shortened(summary, _LONGEST_SUMMARY),
        since=track.since,
        until=track.until,
        windows=track.windows,
        reason=track.reason,
        features=sorted(track.features, key=lambda name: -result.effects.get(name, 0)),
        effect=effect,
        sequence=sequence,
    )


def _headline(result: Result) -> str:
    try:
        return headline(result)
    except Exception:  # a case without its detail is better than no case
        log.exception("cannot describe the %s result", result.check)
        return result.headline()
