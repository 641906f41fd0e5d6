"""Writes each change of a case to its history and to the outbox, in one transaction."""

from datetime import datetime
from typing import cast

from sqlalchemy import Connection, func, select

from driftseal.cases.case import Case
from driftseal.cases.events import Change, Entry, Heartbeat, Line, News
from driftseal.findings.triage.case_rows import save
from driftseal.infra.database.tables import history, outbox

UNROUTED = ""  # an event's destination in the outbox, until the dispatcher routes it


def record(connection: Connection, case: Case, entry: Entry, news: News | None = None) -> Case:
    """Saves the case with its event, and returns it with its id."""
    case = save(connection, case.but(updated_at=entry.at))
    connection.execute(history.insert(), entry.model_dump() | {"case_id": case.id})
    change = Change(**dict(entry), case=case)
    if news:
        change = Change(
            **dict(entry), case=news.told_of(case), also_in=news.also_in, lead=news.lead
        )
    announce(connection, change)
    return case


def announce(connection: Connection, event: Change | Heartbeat) -> None:
    """Puts the event in the outbox."""
    row = {
        "destination": UNROUTED,
        "case_id": event.case.id if isinstance(event, Change) else None,
        "event": event.model_dump(mode="json"),
        "queued_at": event.at,
        "due_at": event.at,
        "refusals": 0,
    }
    connection.execute(outbox.insert(), row)


def last_resolved_at(connection: Connection, case_id: int) -> datetime | None:
    query = select(func.max(history.c.at)).filter_by(case_id=case_id, action="resolved")
    return cast(datetime | None, connection.scalar(query))


def lines(
    connection: Connection, case_id: int, limit: int, before: int | None = None
) -> list[Line]:
    """A case's history, newest first. `before` is the id of the last line seen."""
    query = select(history).filter_by(case_id=case_id).order_by(history.c.id.desc()).limit(limit)
    if before is not None:
        query = query.where(history.c.id < before)
    rows = connection.execute(query).mappings()
    return [Line.model_validate(dict(row)) for row in rows]
