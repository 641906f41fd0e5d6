"""Each change to a case is one event: a line of its history, and a row of the outbox, in the same transaction."""

from datetime import datetime
from typing import Literal, cast
from uuid import uuid4

from pydantic import BaseModel, Field
from sqlalchemy import Connection, func, select

from driftseal.findings.storage.tables import history, outbox
from driftseal.findings.triage.case import Case, save

UNROUTED = ""

Happening = Literal[
    "opened", "recurred", "worsened", "continued", "recovered", "woke",
    "claimed", "released", "snoozed", "resolved", "reopened", "commented",
]  # fmt: skip


class Event(BaseModel):
    uid: str = Field(default_factory=lambda: str(uuid4()))
    at: datetime


class Entry(Event):
    """What happened to a case."""

    action: Happening
    actor: str | None = Field(default=None, description="Null when the machine did it.")
    note: str | None = None
    alert: bool = Field(default=False, description="Whether it asked for a person's attention.")


class Line(Entry):
    id: int


class Change(Entry):
    case: Case  # as the change left it
    also_in: list[str] = []  # other segments with the same drift


class Heartbeat(Event):
    every_seconds: int
    monitors: int
    open_cases: int


def record(connection: Connection, case: Case, entry: Entry, also_in: list[str] | None = None) -> Case:
    case = save(connection, case.but(updated_at=entry.at))
    connection.execute(history.insert(), entry.model_dump() | {"case_id": case.id})
    announce(connection, Change(**dict(entry), case=case, also_in=also_in or []))
    return case


def announce(connection: Connection, event: Change | Heartbeat) -> None:
    row = {"destination": UNROUTED, "event": event.model_dump(mode="json"), "queued_at": event.at, "due_at": event.at}
    case_id = event.case.id if isinstance(event, Change) else None
    connection.execute(outbox.insert(), row | {"case_id": case_id, "refusals": 0})


def last_resolved_at(connection: Connection, case_id: int) -> datetime | None:
    query = select(func.max(history.c.at)).filter_by(case_id=case_id, action="resolved")
    return cast(datetime | None, connection.scalar(query))


def lines(connection: Connection, case_id: int, limit: int, before: int | None = None) -> list[Line]:
    """Newest first."""
    query = select(history).filter_by(case_id=case_id).order_by(history.c.id.desc()).limit(limit)
    rows = connection.execute(query if before is None else query.where(history.c.id < before)).mappings()
    return [Line.model_validate(dict(row)) for row in rows]
