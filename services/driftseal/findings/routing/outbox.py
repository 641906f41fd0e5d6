"""Events that wait until their destination has taken them, and each destination's health."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import compress
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection, Row, delete, func, select, update

from driftseal.findings.routing.deliveries import record_deliveries
from driftseal.findings.triage.history import UNROUTED
from driftseal.infra.database.connection import insert
from driftseal.infra.database.tables import destinations, outbox

NOT_ROUTED = "(not routed yet)"
_BATCH = 200
_LONGEST_PAUSE = timedelta(minutes=5)
_MAX_DOUBLINGS = 20  # of the pause, so that it cannot overflow
_REFUSALS_BEFORE_OVERTAKING = 8  # after these, the later events of the same case may go first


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
    is_removed: bool = False  # from the routes file

    @property
    def failing(self) -> bool:
        """Whether an attempt has failed since the last delivery, or while an event has waited.

        The wait alone does not tell, since each heartbeat replaces the one that failed.
        """
        if self.waiting_since is None or self.failed_at is None:
            return False
        if self.delivered_at is None:
            return True
        return self.failed_at >= min(self.waiting_since, self.delivered_at)


def unrouted(connection: Connection) -> Sequence[Row[Any]]:
    """Locks and returns the oldest events that have no destination yet."""
    query = select(outbox).filter_by(destination=UNROUTED).order_by(outbox.c.id).limit(_BATCH)
    return connection.execute(query.with_for_update()).all()


def fan_out(
    connection: Connection, routed: Sequence[Row[Any]], copies: list[dict[str, Any]]
) -> None:
    """Replaces events with their copies for each destination. A heartbeat replaces older ones."""
    connection.execute(delete(outbox).where(outbox.c.id.in_([row.id for row in routed])))
    with_heartbeat = {copy["destination"] for copy in copies if copy["case_id"] is None}
    if with_heartbeat:
        heartbeats = delete(outbox).where(outbox.c.case_id.is_(None))
        connection.execute(heartbeats.where(outbox.c.destination.in_(with_heartbeat)))
    if copies:
        connection.execute(outbox.insert(), copies)


def with_work(connection: Connection, names: Sequence[str], now: datetime) -> list[str]:
    """Those of these destinations for which an event is due."""
    due_events = select(outbox.c.id).where(outbox.c.due_at <= now)
    tests = [due_events.where(outbox.c.destination == name).exists() for name in names]
    has_work = connection.execute(select(*tests)).one()
    return list(compress(names, has_work))


def due(connection: Connection, destination: str, now: datetime) -> Sequence[Row[Any]]:
    """The next batch. It has at most one event of each case, so that a case's come in order."""
    earlier = outbox.alias()
    held_up = select(earlier.c.id).where(
        earlier.c.destination == destination,
        earlier.c.case_id == outbox.c.case_id,
        earlier.c.id < outbox.c.id,
        earlier.c.refusals < _REFUSALS_BEFORE_OVERTAKING,
    )
    query = select(outbox).where(
        outbox.c.destination == destination, outbox.c.due_at <= now, ~held_up.exists()
    )
    return connection.execute(query.order_by(outbox.c.id).limit(_BATCH)).all()


def record_attempt(
    connection: Connection,
    name: str,
    now: datetime,
    delivered: list[int],
    refused: list[Row[Any]],
    error: str | None,
) -> None:
    """Removes the delivered ids, postpones the refused rows, and updates the health of `name`."""
    record_deliveries(connection, delivered, now)
    connection.execute(delete(outbox).where(outbox.c.id.in_(delivered)))
    for row in refused:
        _postpone(connection, row, now)

    changes: dict[str, Any] = {}
    if delivered:
        changes["delivered"] = destinations.c.delivered + len(delivered)
        changes["delivered_at"] = now
    if error:
        changes["failures"] = destinations.c.failures + max(1, len(refused))
        changes["failed_at"] = now
        changes["error"] = error
    enrol(connection, name)
    connection.execute(update(destinations).filter_by(name=name).values(changes))


def enrol(connection: Connection, name: str) -> None:
    """Lists the destination, if it is not listed yet."""
    first_row = {"name": name, "delivered": 0, "failures": 0}
    connection.execute(insert(connection, destinations).on_conflict_do_nothing(), first_row)


def _postpone(connection: Connection, row: Row[Any], now: datetime) -> None:
    doublings = min(row.refusals, _MAX_DOUBLINGS)
    pause = min(timedelta(seconds=2**doublings), _LONGEST_PAUSE)
    changes = {"refusals": row.refusals + 1, "due_at": now + pause}
    connection.execute(update(outbox).filter_by(id=row.id), changes)


def health(connection: Connection) -> list[Health]:
    """Of each destination, by name. Unrouted events count as `NOT_ROUTED`."""
    rows = connection.execute(select(destinations)).mappings()
    by_name = {row["name"]: Health(**row) for row in rows}
    waiting = select(outbox.c.destination, func.count(), func.min(outbox.c.queued_at))
    for destination, count, since in connection.execute(waiting.group_by(outbox.c.destination)):
        name = NOT_ROUTED if destination == UNROUTED else destination
        entry = by_name.setdefault(name, Health(name=name))
        entry.waiting = count
        entry.waiting_since = since
    return [by_name[name] for name in sorted(by_name)]
