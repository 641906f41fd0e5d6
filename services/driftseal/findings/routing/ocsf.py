"""Events as OCSF 1.8 Detection Findings."""

import json
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any
from uuid import NAMESPACE_URL, uuid5

from driftseal.cases.case import Case
from driftseal.cases.events import Change, Event, Heartbeat
from driftseal.checks.approval import unapproved_models
from driftseal.contracts.names import BREAKS
from driftseal.contracts.spelling import listed, shortened
from driftseal.findings.routing.details import Details
from driftseal.findings.routing.threats import ATLAS_PREFIX, threats_of

Finding = dict[str, Any]

PRODUCT = {"name": "Driftseal", "vendor_name": "Driftseal", "version": version("driftseal")}
_CLASS_UID = 2004
_ACTIVITY_IDS = {"Create": 1, "Update": 2, "Close": 3, "Heartbeat": 99}
_ACTIVITIES = {"opened": "Create", "recurred": "Create", "recovered": "Close", "resolved": "Close"}
_STATUSES = {
    "new": (1, "New"),
    "claimed": (2, "In Progress"),
    "snoozed": (3, "Suppressed"),
    "resolved": (4, "Resolved"),
}
_NAMED_FEATURES = 20
_LONGEST_NAMES = 80  # in a title
_EVIDENCE_FIELDS = {"windows", "effect", "sequence", "reason"}
_UNMAPPED_FIELDS = {
    "monitor",
    "segment",
    "check",
    "condition",
    "status",
    "team",
    "assignee",
    "labels",
    "led_by",
}


def render(event: Change | Heartbeat, site_url: str, details: Details | None = None) -> Finding:
    """The event as a JSON-ready finding. `site_url` begins the link to its case."""
    if isinstance(event, Change):
        return _change(event, site_url, details.of(event.case) if details else {})
    return _heartbeat(event)


def time_of(finding: Finding) -> datetime:
    return datetime.fromtimestamp(finding["time"] / 1_000, UTC)


def to_line(finding: Finding) -> str:
    """Compact JSON, on one line."""
    return json.dumps(finding, separators=(",", ":"))


def _change(change: Change, site_url: str, details: dict[str, Any]) -> Finding:
    case = change.case
    activity = _ACTIVITIES.get(change.action, "Update")
    if change.action == "undone" and case.status == "resolved":
        activity = "Close"
    status_id, status = _STATUSES[case.status if case.active else "resolved"]
    evidence = case.model_dump(mode="json", include=_EVIDENCE_FIELDS)
    evidence["features"] = case.features[:_NAMED_FEATURES]
    finding: Finding = {
        **_head(change, activity),
        "severity_id": case.level + 1,
        "severity": case.severity.capitalize(),
        "status_id": status_id,
        "status": status,
        "status_detail": case.resolution or case.condition,
        "is_alert": change.alert,
        "message": case.summary,
        "finding_info": _info(case, site_url),
        "resources": [{"type": "ML model", "uid": case.monitor, "name": case.monitor}],
        "evidences": [{"data": evidence | details}],
        "unmapped": _unmapped(change),
    }
    if change.actor and change.note:
        finding["comment"] = change.note
    return finding


def _unmapped(change: Change) -> dict[str, Any]:
    """What OCSF has no field for."""
    fields = {
        **change.case.model_dump(include=_UNMAPPED_FIELDS),
        "case_id": change.case.id,
        "incident": change.case.led_by or change.case.id,
        "action": change.action,
        "actor": change.actor,
        "also_in": change.also_in,
    }
    threats = threats_of(change.case.check, change.case.features)
    if threats:
        fields["possible_causes"] = [f"{uid} {name}" for uid, name in threats.items()]
    return fields


def _info(case: Case, site_url: str) -> dict[str, Any]:
    kind = "drift" if case.features else "gap"
    title = f"{case.check} {kind} in {case.segment}"
    if case.check == BREAKS and case.features:
        kind = "break"
        title = f"break in {shortened(listed(case.features), _LONGEST_NAMES)}"
    models = unapproved_models(case.features)
    if models:
        title = f"unapproved model {shortened(listed(models), _LONGEST_NAMES)}"
    # A case's later runs keep its number, so the link names the window that the event tells of.
    window = "" if case.sequence is None else f"?window={case.sequence}"
    info: dict[str, Any] = {
        "uid": str(uuid5(NAMESPACE_URL, f"driftseal:{case.monitor} {case.check} {case.segment}")),
        "uid_alt": str(case.id),
        "title": f"{case.monitor or 'No monitor'}: {title}",
        "desc": case.summary,
        "types": [kind, case.check],
        "analytic": {
            "uid": "AID-D-002.001",
            "name": case.check,
            "type_id": 3,
            "type": "Statistical",
        },
        "src_url": f"{site_url}/cases/{case.id}{window}",
        "created_time": _milliseconds(case.opened_at),
        "first_seen_time": _milliseconds(case.since),
        "last_seen_time": _milliseconds(case.until),
    }
    threats = threats_of(case.check, case.features)
    techniques = [uid for uid in threats if uid.startswith(ATLAS_PREFIX)]
    if techniques:
        info["attacks"] = [{"technique": {"uid": uid, "name": threats[uid]}} for uid in techniques]
    return info


def _heartbeat(beat: Heartbeat) -> Finding:
    message = f"Driftseal is running. Monitors: {beat.monitors}. Open cases: {beat.open_cases}."
    return {
        **_head(beat, "Heartbeat"),
        "severity_id": 1,
        "severity": "Informational",
        "is_alert": False,
        "message": message,
        "finding_info": {
            "uid": "heartbeat",
            "title": "Driftseal heartbeat",
            "types": ["heartbeat"],
        },
        "unmapped": beat.model_dump(exclude={"uid", "at"}) | {"action": "heartbeat"},
    }


def _head(event: Event, activity: str) -> Finding:
    return {
        "category_uid": 2,
        "category_name": "Findings",
        "class_uid": _CLASS_UID,
        "class_name": "Detection Finding",
        "activity_id": _ACTIVITY_IDS[activity],
        "activity_name": activity,
        "type_uid": _CLASS_UID * 100 + _ACTIVITY_IDS[activity],
        "time": _milliseconds(event.at),
        "metadata": {"version": "1.8.0", "uid": event.uid, "product": PRODUCT},
    }


def _milliseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1_000)
