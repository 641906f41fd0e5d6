"""Leases, which choose the one process that does a job for all."""

from datetime import datetime, timedelta

from sqlalchemy import Connection, delete, update

from driftseal.infra.database.connection import insert
from driftseal.infra.database.tables import leases


def take(connection: Connection, name: str, holder: str, now: datetime, length: timedelta) -> bool:
    """Takes a lease that has run out, or renews the holder's own. False if another holds it."""
    is_free = (leases.c.until <= now) | (leases.c.holder == holder)
    terms = {"holder": holder, "until": now + length}
    # Not an upsert, which in Postgres locks the row, and so writes, even if it changes nothing.
    if connection.execute(update(leases).filter_by(name=name).where(is_free), terms).rowcount:
        return True
    adding = insert(connection, leases).on_conflict_do_nothing().returning(leases.c.name)
    return connection.scalar(adding, terms | {"name": name}) is not None


def give_up(connection: Connection, name: str, holder: str) -> None:
    connection.execute(delete(leases).filter_by(name=name, holder=holder))
