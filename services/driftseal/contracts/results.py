"""A result is a JSON-ready dict, because the standard fixes its fields check by check."""

from collections.abc import Iterable
from typing import Any, Literal

ControlStatus = Literal["PASS", "INSUFFICIENT_DATA", "ERROR"]
FindingStatus = Literal["FINDING", "NO_FINDING", "UNKNOWN"]
Result = dict[str, Any]

_WORST_LAST: tuple[ControlStatus, ...] = ("PASS", "INSUFFICIENT_DATA", "ERROR")


def measured(finding_features: Iterable[str] = ()) -> Result:
    drifted = sorted(set(finding_features))
    status = "FINDING" if drifted else "NO_FINDING"
    return {"control_status": "PASS", "finding_status": status, "finding_features": drifted}


def unmeasured(status: ControlStatus, reason: str, finding_features: Iterable[str] = ()) -> Result:
    """The check as a whole has no verdict. What did drift is still named, and is routed."""
    return measured(finding_features) | {"control_status": status, "finding_status": "UNKNOWN", "reason": reason}


def finding_status(results: Iterable[Result]) -> FindingStatus:
    statuses = {"FINDING" if result["finding_features"] else result["finding_status"] for result in results}
    if "FINDING" in statuses:
        return "FINDING"
    return "NO_FINDING" if statuses == {"NO_FINDING"} else "UNKNOWN"


def control_status(results: Iterable[Result]) -> ControlStatus:
    statuses: list[ControlStatus] = [result["control_status"] for result in results]
    return max(statuses, key=_WORST_LAST.index, default="INSUFFICIENT_DATA")
