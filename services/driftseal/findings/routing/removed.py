"""Events that wait for a destination which the routes file no longer has."""

import logging
from collections.abc import Collection
from datetime import datetime, timedelta

from sqlalchemy import Connection, delete, update

from driftseal.findings.routing.outbox import NOT_ROUTED, enrol, health, record_attempt
from driftseal.infra.database.tables import destinations, outbox

log = logging.getLogger(__name__)

_GRACE = timedelta(days=1)  # the file may be wrong, or missing on this machine
_REMOVED = (
    "it is not in the routes file: "
    "its events are dropped after a day, or by `driftseal routes drop`"
)


def tidy(connection: Connection, configured: Collection[str], now: datetime) -> None:
    """Lists new destinations. A removed one shows as failing for a day, and is then dropped."""
    for name in configured:
        enrol(connection, name)
    returned = update(destinations).where(
        destinations.c.name.in_(configured), destinations.c.is_removed
    )
    connection.execute(returned, {"is_removed": False, "error": None, "failed_at": None})
    for destination in health(connection):
        name = destination.name
        if name in configured or name == NOT_ROUTED:
            continue
        if not destination.waiting:
            drop(connection, name)
        elif not destination.is_removed:
            log.warning("%d events wait for %s, but %s", destination.waiting, name, _REMOVED)
            record_attempt(connection, name, now, delivered=[], refused=[], error=_REMOVED)
            connection.execute(update(destinations).filter_by(name=name), {"is_removed": True})
        elif destination.failed_at and now - destination.failed_at >= _GRACE:
            dropped = drop(connection, name)
            log.warning("dropped %d events for %s, which is not in the routes file", dropped, name)


def drop(connection: Connection, name: str) -> int:
    """Forgets a destination, and returns how many events still waited for it."""
    connection.execute(delete(destinations).filter_by(name=name))
    return connection.execute(delete(outbox).filter_by(destination=name)).rowcount
