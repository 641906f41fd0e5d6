"""One press of a button on a page: it acts on whole incidents, once, and can be undone."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from driftseal.cases.case import Case
from driftseal.cases.events import Entry
from driftseal.contracts.canonical import sha256
from driftseal.contracts.errors import Conflict
from driftseal.findings.triage import history
from driftseal.findings.triage.actions import Action, apply, lock_case, require_allowed
from driftseal.findings.triage.case_rows import lock
from driftseal.infra.access import Principal
from driftseal.infra.database.tables import cases

_NEVER_HELD = ("claim", "comment")  # they hide nothing, and take nothing from anyone
_NO_BAR_TO_UNDO = ("commented", "recovered")


class Outdated(Conflict):
    """The incident is no longer as the page showed it."""


@dataclass(frozen=True)
class Press:
    id: str  # the same when a form is sent twice
    who: Principal
    action: Action
    at: datetime


def stamp(lead: Case, followers: Sequence[Case]) -> str:
    """It changes with whatever could change a person's mind, and not with each further window."""
    shown = []
    for case in (lead, *sorted(followers, key=lambda case: case.id)):
        faults = sorted(fault.key for fault in case.faults if fault.state == "reported")
        shown.append((case.id, case.severity, case.condition, case.status, case.assignee, faults))
    return sha256(ascii(shown).encode())[:12]


def act_on_incident(connection: Connection, press: Press, case_id: int, seen: str | None) -> None:
    """Acts on the case, and on each that stands under it in the queue.

    `seen` is its stamp on the page. Raises `Forbidden`, `NotFound`, `Conflict` or `Outdated`.
    """
    who = press.who
    is_of_incident = (cases.c.id == case_id) | (cases.c.led_by == case_id)
    found = lock(connection, is_of_incident, who.scope.clause(cases.c.monitor))
    lead = lock_case(connection, who, case_id)
    if history.last_press(connection, case_id, who.name) == press.id:
        return
    require_allowed(lead, who, press.action.action)
    followers = [case for case in found if case.is_with(lead)]
    if press.action.action not in _NEVER_HELD and seen not in (None, stamp(lead, followers)):
        raise Outdated(f"case {case_id} has changed since your page was drawn")

    apply(connection, who, lead, press.action, press.at, press.id)
    if press.action.action == "comment":
        return
    for case in followers:
        if (case.status, case.assignee) == (lead.status, lead.assignee):
            apply(connection, who, case, press.action, press.at, press.id)


def undo(connection: Connection, who: Principal, step: history.HistoryStep, now: datetime) -> None:
    """Puts back what one press changed in one case. Raises `Conflict` if more has happened."""
    case = lock_case(connection, who, step.case_id)
    since = history.lines_after(connection, case.id, step.line_id)
    later = [line for line in since if line.action not in _NO_BAR_TO_UNDO]
    if [(line.action, line.actor) for line in later] == [("undone", who.name)]:
        return
    if later:
        raise Conflict(f"case {case.id} has changed since")
    restored = case.but(**dict(step.earlier))
    note = f"It is {restored.status} again."
    if restored.status == "claimed":
        note = f"It is claimed by {restored.assignee} again."
    history.record(connection, restored, Entry(at=now, action="undone", actor=who.name, note=note))
