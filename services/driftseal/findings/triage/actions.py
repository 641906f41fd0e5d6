"""What people do to a case."""

from datetime import datetime, timedelta
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection

from driftseal.cases.case import Case, Resolution
from driftseal.cases.events import Entry, Happening
from driftseal.contracts.errors import Conflict, NotFound
from driftseal.findings.triage.case_rows import lock
from driftseal.findings.triage.history import PressOrigin, record
from driftseal.infra.access import Principal
from driftseal.infra.database.tables import cases

LONGEST_NOTE = 2_000
_BUTTONS = {
    "new": ("claim", "snooze", "resolve"),
    "claimed": ("release", "snooze", "resolve"),
    "snoozed": ("claim", "resolve", "reopen"),
    "resolved": ("reopen",),
}

Note = Annotated[str, Field(max_length=LONGEST_NOTE, pattern=r"^[^\x00]*$")]


class _Action(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    note: Note = ""


class Move(_Action):
    action: Literal["claim", "release", "reopen"]


class Snooze(_Action):
    action: Literal["snooze"]
    hours: float = Field(gt=0, le=24 * 90)


class Resolve(_Action):
    action: Literal["resolve"]
    resolution: Resolution


class Comment(_Action):
    action: Literal["comment"]
    note: Note = Field(min_length=1)


Action = Annotated[Move | Snooze | Resolve | Comment, Field(discriminator="action")]


def act(
    connection: Connection, who: Principal, case_id: int, action: Action, now: datetime
) -> Case:
    """Returns the case afterwards. Raises `Forbidden`, `NotFound` or `Conflict`."""
    case = lock_case(connection, who, case_id)
    require_allowed(case, who, action.action)
    return apply(connection, who, case, action, now)


def lock_case(connection: Connection, who: Principal, case_id: int) -> Case:
    """Raises `Forbidden` or `NotFound`."""
    who.require("triage")
    found = lock(connection, cases.c.id == case_id, who.scope.clause(cases.c.monitor))
    if not found:
        raise NotFound(f"there is no case {case_id}")
    return found[0]


def apply(
    connection: Connection,
    who: Principal,
    case: Case,
    action: Action,
    now: datetime,
    press: str | None = None,
) -> Case:
    """The case is locked, and the action is allowed. With `press`, it can be undone."""
    changed, happening, detail = _outcome(case, who, action, now)
    if changed == case and action.action != "comment":
        return case
    note = f"{detail} {action.note}".strip()
    entry = Entry(at=now, action=happening, actor=who.name, note=note or None)
    return record(connection, changed, entry, origin=PressOrigin(press, case) if press else None)


def offered(case: Case, who: Principal) -> list[str]:
    """The actions that would change the case, and that this person may take."""
    if not who.may("triage"):
        return []
    return [verb for verb in _BUTTONS[case.status] if not _refusal(case, who, verb)]


def require_allowed(case: Case, who: Principal, verb: str) -> None:
    refusal = _refusal(case, who, verb)
    if refusal:
        raise Conflict(refusal)


def _refusal(case: Case, who: Principal, verb: str) -> str | None:
    if verb == "comment":
        return None
    if case.status == "resolved":
        return None if verb == "reopen" else f"case {case.id} is resolved: reopen it first"
    is_claimed_by_another = case.assignee not in (None, who.name)
    may_override = who.may("administer") and verb != "claim"
    if is_claimed_by_another and not may_override:
        return f"case {case.id} is claimed by {case.assignee}"
    return None


def _outcome(
    case: Case, who: Principal, action: Action, now: datetime
) -> tuple[Case, Happening, str]:
    """The changed case, the word for its history, and a sentence to put before the note."""
    match action:
        case Snooze(hours=hours):
            until = now + timedelta(hours=hours)
            snoozed = case.but(status="snoozed", snoozed_until=until, snoozed_effect=case.effect)
            return snoozed, "snoozed", f"Until {until:%Y-%m-%d %H:%M} UTC."
        case Resolve(resolution=resolution):
            resolved = case.awake().but(status="resolved", resolution=resolution)
            return resolved, "resolved", f"{resolution.replace('_', ' ').capitalize()}."
        case Move(action="claim"):
            return case.but(assignee=who.name).awake(), "claimed", ""
        case Move(action="release"):
            return case.reopened(), "released", ""
        case Move() if case.status == "resolved" and case.assignee != who.name:
            return case.reopened(), "reopened", ""  # its last holder is done with it
        case Move():
            return case.awake(), "reopened", ""
        case _:
            return case, "commented", ""
