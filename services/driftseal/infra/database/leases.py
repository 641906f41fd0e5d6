"""Leases, which choose the one process that does a job for all."""

from datetime import datetime, timedelta

from sqlalchemy import Connection, delete, select

from driftseal.infra.database.connection import upsert
from driftseal.infra.database.tables import leases


def take(connection: Connection, name: str, holder: str, now: datetime, length: timedelta) -> bool:
    """Takes a lease that has run out, or renews the holder's own. False if another holds it."""
    is_free = (leases.c.until <= now) | (leases.c.holder == holder)
    # Postgres would lock the row, and so write, even for an upsert that changes nothing.
    if connection.scalar(select(leases.c.name).filter_by(name=name).where(~is_free)):
        return False
    statement = upsert(connection, leases, is_free).returning(leases.c.name)
    row = {"name": name, "holder": holder, "until": now + length}
    return connection.scalar(statement, row) is not None


def give_up(connection: Connection, name: str, holder: str) -> None:
    connection.execute(delete(leases).filter_by(name=name, holder=holder))
