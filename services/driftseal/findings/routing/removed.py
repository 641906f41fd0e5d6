"""Events that wait for a destination which the routes file no longer has."""

import logging
from collections.abc import Collection
from datetime import datetime, timedelta

from sqlalchemy import Connection, delete, update

from driftseal.findings.routing.outbox import NOT_ROUTED, health, settle
from driftseal.infra.database.tables import destinations, outbox

log = logging.getLogger(__name__)

_GRACE = timedelta(days=1)  # the file may be wrong, or missing on this machine
REMOVED = "it is not in the routes file: its events are dropped after a day, or by `driftseal routes drop`"


def tidy(connection: Connection, configured: Collection[str], now: datetime) -> None:
    """A removed destination shows as failing for a day, and is then forgotten."""
    back = update(destinations).where(
        destinations.c.name.in_(configured), destinations.c.error == REMOVED
    )
    connection.execute(back, {"error": None, "failed_at": None})
    for each in health(connection):
        if each.name in configured or each.name == NOT_ROUTED:
            continue
        if each.waiting and each.error != REMOVED:
            log.warning("%d events wait for %s, but %s", each.waiting, each.name, REMOVED)
            settle(connection, each.name, now, [], [], REMOVED)
        elif not each.waiting:
            drop(connection, each.name)
        elif each.failed_at and now - each.failed_at >= _GRACE:
            dropped = drop(connection, each.name)
            log.warning(
                "dropped %d events for %s, which is not in the routes file", dropped, each.name
            )


def drop(connection: Connection, name: str) -> int:
    """Returns how many events waited."""
    connection.execute(delete(destinations).filter_by(name=name))
    return connection.execute(delete(outbox).filter_by(destination=name)).rowcount
