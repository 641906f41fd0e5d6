"""Work that one process does for all."""

from datetime import datetime, timedelta

from sqlalchemy import Connection, delete

from driftseal.infra.database.connection import upsert
from driftseal.infra.database.tables import leases


def take(connection: Connection, name: str, holder: str, now: datetime, length: timedelta) -> bool:
    """Takes a lease that has run out, or renews the holder's own."""
    statement = upsert(connection, leases, (leases.c.until <= now) | (leases.c.holder == holder))
    row = {"name": name, "holder": holder, "until": now + length}
    return connection.scalar(statement.returning(leases.c.name), row) is not None


def give_up(connection: Connection, name: str, holder: str) -> None:
    connection.execute(delete(leases).filter_by(name=name, holder=holder))
