"""Writes each change of a case to its history and to the outbox, in one transaction."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple, cast

from pydantic import BaseModel
from sqlalchemy import Connection, Select, func, select

from driftseal.cases.case import Case, Resolution, Status
from driftseal.cases.events import Change, Entry, Heartbeat, Line, News
from driftseal.findings.triage.case_rows import save
from driftseal.infra.database.tables import history, outbox

UNROUTED = ""  # an event's destination in the outbox, until the dispatcher routes it


class Handling(BaseModel, from_attributes=True):
    """All that people have done about a case."""

    status: Status
    assignee: str | None
    snoozed_until: datetime | None
    snoozed_effect: float | None
    resolution: Resolution | None


class PressOrigin(NamedTuple):
    """The press of a button that made a line, and the case as that press found it."""

    press: str
    case: Case


class HistoryStep(NamedTuple):
    """What one press did to one case."""

    case_id: int
    line_id: int
    earlier: Handling


def record(
    connection: Connection,
    case: Case,
    entry: Entry,
    news: News | None = None,
    origin: PressOrigin | None = None,
) -> Case:
    """Saves the case with its event, and returns it with its id."""
    case = save(connection, case.but(updated_at=entry.at))
    line = entry.model_dump() | {"case_id": case.id}
    if origin:
        line["press"] = origin.press
        line["earlier"] = Handling.model_validate(origin.case).model_dump(mode="json")
    connection.execute(history.insert(), line)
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
    return _lines(connection, query)


def lines_after(connection: Connection, case_id: int, line_id: int) -> list[Line]:
    query = select(history).filter_by(case_id=case_id).where(history.c.id > line_id)
    return _lines(connection, query.order_by(history.c.id))


def newest_of(connection: Connection, cases: Sequence[Case], limit: int) -> list[Line]:
    """Of these cases together, newest first."""
    query = select(history).where(history.c.case_id.in_([case.id for case in cases]))
    return _lines(connection, query.order_by(history.c.id.desc()).limit(limit))


def newest_id(connection: Connection) -> int:
    return connection.scalar(select(func.max(history.c.id))) or 0


def last_press(connection: Connection, case_id: int, actor: str) -> str | None:
    """The press behind this person's newest line in the case."""
    query = select(history.c.press).filter_by(case_id=case_id, actor=actor)
    return cast(str | None, connection.scalar(query.order_by(history.c.id.desc()).limit(1)))


def steps_of(connection: Connection, press: str, actor: str) -> list[HistoryStep]:
    """In each case, the last time that this person's press changed it."""
    query = select(history).filter_by(press=press, actor=actor).order_by(history.c.id)
    newest = {row.case_id: row for row in connection.execute(query)}
    return [HistoryStep(row.case_id, row.id, Handling(**row.earlier)) for row in newest.values()]


def _lines(connection: Connection, query: Select[Any]) -> list[Line]:
    rows = connection.execute(query).mappings()
    return [Line.model_validate(dict(row)) for row in rows]
