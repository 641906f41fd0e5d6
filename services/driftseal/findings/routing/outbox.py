"""Events that wait for a destination, and how each destination fares. Nothing leaves until it is delivered."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection, Row, delete, func, select, update

from driftseal.findings.triage.history import UNROUTED
from driftseal.infra.database.connection import insert
from driftseal.infra.database.tables import destinations, outbox

NOT_ROUTED = "(not routed yet)"
_BATCH = 200
_LONGEST_PAUSE = timedelta(minutes=5)
_HOLDS_ITS_PLACE = 8  # after this many refusals, an event lets the later ones of its case pass


class Health(BaseModel):
    """How delivery to one destination is going."""

    name: str
    waiting: int = 0
    waiting_since: datetime | None = None
    delivered: int = 0
    delivered_at: datetime | None = None
    failures: int = 0
    failed_at: datetime | None = None
    error: str | None = None

    @property
    def failing(self) -> bool:
        return bool(self.waiting_since and self.failed_at and self.failed_at >= self.waiting_since)


def unrouted(connection: Connection) -> Sequence[Row[Any]]:
    query = select(outbox).filter_by(destination=UNROUTED).order_by(outbox.c.id).limit(_BATCH)
    return connection.execute(query.with_for_update()).all()


def fan_out(
    connection: Connection, taken: Sequence[Row[Any]], copies: list[dict[str, Any]]
) -> None:
    """Replaces unrouted rows with one for each destination. A new heartbeat replaces one that still waits."""
    connection.execute(delete(outbox).where(outbox.c.id.in_([row.id for row in taken])))
    if beating := {copy["destination"] for copy in copies if copy["case_id"] is None}:
        connection.execute(
            delete(outbox).where(outbox.c.destination.in_(beating), outbox.c.case_id.is_(None))
        )
    if copies:
        connection.execute(outbox.insert(), copies)


def with_work(connection: Connection, names: Sequence[str], now: datetime) -> list[str]:
    tests = (
        select(outbox.c.id).where(outbox.c.destination == name, outbox.c.due_at <= now).exists()
        for name in names
    )
    return [
        name
        for name, found in zip(names, connection.execute(select(*tests)).one(), strict=True)
        if found
    ]


def due(connection: Connection, destination: str, now: datetime) -> Sequence[Row[Any]]:
    """At most one event of each case, so that a case's events arrive in order."""
    earlier = outbox.alias()
    held_up = select(earlier.c.id).where(
        earlier.c.destination == destination,
        earlier.c.case_id == outbox.c.case_id,
        earlier.c.id < outbox.c.id,
        earlier.c.refusals < _HOLDS_ITS_PLACE,
    )
    query = select(outbox).where(
        outbox.c.destination == destination, outbox.c.due_at <= now, ~held_up.exists()
    )
    return connection.execute(query.order_by(outbox.c.id).limit(_BATCH)).all()


def settle(
    connection: Connection,
    name: str,
    now: datetime,
    delivered: list[int],
    refused: list[Row[Any]],
    error: str | None,
) -> None:
    connection.execute(delete(outbox).where(outbox.c.id.in_(delivered)))
    for row in refused:
        pause = min(timedelta(seconds=2 ** min(row.refusals, 20)), _LONGEST_PAUSE)
        connection.execute(
            update(outbox).filter_by(id=row.id),
            {"refusals": row.refusals + 1, "due_at": now + pause},
        )
    news: dict[str, Any] = {}
    if delivered:
        news |= {"delivered": destinations.c.delivered + len(delivered), "delivered_at": now}
    if error:
        news |= {
            "failures": destinations.c.failures + max(1, len(refused)),
            "failed_at": now,
            "error": error,
        }
    connection.execute(
        insert(connection, destinations).on_conflict_do_nothing(),
        {"name": name, "delivered": 0, "failures": 0},
    )
    connection.execute(update(destinations).filter_by(name=name).values(news))


def health(connection: Connection) -> list[Health]:
    found = {row["name"]: dict(row) for row in connection.execute(select(destinations)).mappings()}
    waiting = select(outbox.c.destination, func.count(), func.min(outbox.c.queued_at)).group_by(
        outbox.c.destination
    )
    for name, count, since in connection.execute(waiting):
        name = name or NOT_ROUTED
        found[name] = found.get(name, {"name": name}) | {"waiting": count, "waiting_since": since}
    return [Health(**found[name]) for name in sorted(found)]
