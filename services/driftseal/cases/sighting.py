"""What one window shows of a run that is drifting or unmeasured."""

import logging
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from driftseal.cases import severity
from driftseal.cases.budget import Budget
from driftseal.cases.case import Condition
from driftseal.cases.events import AlertKind, News
from driftseal.cases.faults import KnownFault, Observed
from driftseal.cases.tracks import Track
from driftseal.checks.coverage.result import NoRows
from driftseal.checks.result import Fault, Result
from driftseal.checks.slice import slice_as_dict
from driftseal.contracts.names import BREAKS, VOLUME, WHOLE_WINDOW
from driftseal.contracts.spelling import shortened
from driftseal.contracts.time import to_instant
from driftseal.contracts.windows import WindowId
from driftseal.policy import Policy
from driftseal.policy.severity import Severity
from driftseal.report.features import headline
from driftseal.report.words import no_verdict

log = logging.getLogger(__name__)

_LONGEST_SUMMARY = 600


@dataclass(frozen=True)
class Sighting:
    """The fields of a `Case` that the machine sets, and the faults behind them."""

    segment: str
    check: str
    condition: Condition
    severity: Severity
    summary: str
    since: datetime
    until: datetime
    observed: Observed
    windows: int = 0
    reason: str | None = None
    features: list[str] = field(default_factory=list)  # the largest effect first
    effect: float | None = None
    sequence: int | None = None

    result: Result | None = None
    budget: Budget = field(default_factory=Budget)
    gap_severity: Severity = "medium"

    def case_fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _CASE_FIELDS}

    def news(self, faults: list[KnownFault]) -> News:
        """Of these faults, or of the sighting as a whole if there are none."""
        column, _, value = self.segment.partition("=")
        where = {} if self.segment == WHOLE_WINDOW else {column: value}
        named = {fault.feature for fault in faults}
        features = [name for name in self.features if name in named or not faults]
        result = self.result
        if result is None:
            return News("gap", self.severity, [], self.summary, where)
        if not features or not result.finding_features:
            absent = [name for name in result.absent_features if name in named]
            return News("gap", self.gap_severity, absent, _short(no_verdict(result)), where)

        result = result.narrowed(features, [fault.where for fault in faults])
        if result.causes:
            where |= slice_as_dict(result.causes[0].slice)
        kind: AlertKind = "break" if self.check == BREAKS else "drift"
        summary = _headline(result)
        return News(kind, self.severity, features, summary, where)


_CASE_FIELDS = (
    "segment", "check", "condition", "severity", "summary", "since", "until", "windows", "reason",
    "features", "effect", "sequence",
)  # fmt: skip


@dataclass(frozen=True)
class Judged:
    """One result, with what its window and its policy say of it."""

    result: Result
    window: WindowId
    sequence: int
    policy: Policy | None
    is_gap: bool  # it is UNKNOWN for a reason of its own
    outputs_moved: bool  # in its segment


def sighting_of(track: Track, judged: Judged) -> Sighting | None:
    """None when this result is no evidence for the track's condition."""
    result = judged.result
    if track.since is None or track.until is None:
        return None
    gap_severity = severity.of_gap(judged.policy, result)
    faults = _gap_faults(result) if judged.is_gap else []
    if track.condition == "drifting" and result.finding_features:
        faults = result.faults() + faults
        effect = result.effect
        grade = severity.of_finding(judged.policy, result, judged.outputs_moved)
        summary = _headline(result)
    elif judged.is_gap and track.condition in ("drifting", "unmeasured"):
        effect = None
        grade = gap_severity
        summary = _short(no_verdict(result))
    else:
        return None
    length = to_instant(judged.window.end) - to_instant(judged.window.start)
    return Sighting(
        segment=track.segment,
        check=track.check,
        condition=track.condition,
        severity=grade,
        summary=summary,
        since=track.since,
        until=track.until,
        observed=Observed(faults, judged.window.start, judged.window.end),
        windows=track.windows,
        reason=track.reason,
        features=sorted(track.features, key=lambda name: -result.effects.get(name, 0)),
        effect=effect,
        sequence=judged.sequence,
        result=result,
        budget=Budget.of(judged.policy, length).for_check(track.check),
        gap_severity=gap_severity,
    )


def _gap_faults(result: Result) -> list[Fault]:
    """Each reason is a fault, and so is each absent column. None needs further evidence."""
    faults = [Fault(name, "missing", 1.0, 0.0) for name in result.absent_features]
    for reason in result.reasons:
        if isinstance(reason, NoRows):
            faults.append(Fault(VOLUME, reason.code, 1.0, 0.0))
        elif not reason.is_expected and not result.absent_features:
            faults.append(Fault("", reason.code, 1.0, 0.0))
    return faults


def _headline(result: Result) -> str:
    try:
        return _short(headline(result))
    except Exception:  # a case without its detail is better than no case
        log.exception("cannot describe the %s result", result.check)
        return _short(result.headline())


def _short(summary: str) -> str:
    return shortened(summary, _LONGEST_SUMMARY)
