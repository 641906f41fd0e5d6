"""What people do to a case."""

from datetime import datetime, timedelta
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection

from driftseal.cases.case import Case, Resolution
from driftseal.cases.events import Entry, Happening
from driftseal.contracts.errors import Conflict, NotFound
from driftseal.findings.triage.case_rows import lock
from driftseal.findings.triage.history import record
from driftseal.infra.access import Principal
from driftseal.infra.database.tables import cases

Note = Annotated[str, Field(max_length=2_000, pattern=r"^[^\x00]*$")]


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
    who.require("triage")
    found = lock(connection, cases.c.id == case_id, who.scope.clause(cases.c.monitor))
    if not found:
        raise NotFound(f"there is no case {case_id}")
    [case] = found
    _require_allowed(case, who, action)
    changed, happening, detail = _outcome(case, who, action, now)
    if changed == case and action.action != "comment":
        return case
    note = f"{detail} {action.note}".strip()
    entry = Entry(at=now, action=happening, actor=who.name, note=note or None)
    return record(connection, changed, entry)


def act_on_incident(
    connection: Connection, who: Principal, case_id: int, action: Action, now: datetime
) -> None:
    """As `act`, and the same for each case that stands under this one in the queue."""
    in_scope = who.scope.clause(cases.c.monitor)
    found = lock(connection, (cases.c.id == case_id) | (cases.c.led_by == case_id), in_scope)
    before = next((case for case in found if case.id == case_id), None)
    act(connection, who, case_id, action, now)
    if before is None or action.action == "comment":
        return
    for case in found:
        if case.is_with(before) and (case.status, case.assignee) == (
            before.status,
            before.assignee,
        ):
            act(connection, who, case.id, action, now)


def _require_allowed(case: Case, who: Principal, action: Action) -> None:
    if action.action == "comment":
        return
    if case.status == "resolved":
        if action.action != "reopen":
            raise Conflict(f"case {case.id} is resolved: reopen it first")
        return
    is_claimed_by_another = case.assignee not in (None, who.name)
    may_override = who.may("administer") and action.action != "claim"
    if is_claimed_by_another and not may_override:
        raise Conflict(f"case {case.id} is claimed by {case.assignee}")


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
        case Move():
            return case.awake(), "reopened", ""
        case _:
            return case, "commented", ""
