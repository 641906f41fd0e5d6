"""Each change to a case is one event: a line of its history, and a row of the outbox, in the same transaction."""

from datetime import datetime
from typing import cast

from sqlalchemy import Connection, func, select

from driftseal.cases.case import Case
from driftseal.cases.events import Change, Entry, Heartbeat, Line
from driftseal.findings.triage.case_rows import save
from driftseal.infra.database.tables import history, outbox

UNROUTED = ""


def record(
    connection: Connection, case: Case, entry: Entry, also_in: list[str] | None = None
) -> Case:
    case = save(connection, case.but(updated_at=entry.at))
    connection.execute(history.insert(), entry.model_dump() | {"case_id": case.id})
    announce(connection, Change(**dict(entry), case=case, also_in=also_in or []))
    return case


def announce(connection: Connection, event: Change | Heartbeat) -> None:
    row = {
        "destination": UNROUTED,
        "event": event.model_dump(mode="json"),
        "queued_at": event.at,
        "due_at": event.at,
    }
    case_id = event.case.id if isinstance(event, Change) else None
    connection.execute(outbox.insert(), row | {"case_id": case_id, "refusals": 0})


def last_resolved_at(connection: Connection, case_id: int) -> datetime | None:
    query = select(func.max(history.c.at)).filter_by(case_id=case_id, action="resolved")
    return cast(datetime | None, connection.scalar(query))


def lines(
    connection: Connection, case_id: int, limit: int, before: int | None = None
) -> list[Line]:
    """Newest first."""
    query = select(history).filter_by(case_id=case_id).order_by(history.c.id.desc()).limit(limit)
    rows = connection.execute(
        query if before is None else query.where(history.c.id < before)
    ).mappings()
    return [Line.model_validate(dict(row)) for row in rows]
