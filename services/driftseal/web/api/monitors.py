"""Monitors, and how delivery is going."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field, TypeAdapter

from driftseal.findings.routing import outbox
from driftseal.findings.triage import fleet
from driftseal.findings.triage.queue import Words
from driftseal.infra.database import queries
from driftseal.web.api.paging import Number, Page, Paging, page
from driftseal.web.context import Site, Who

router = APIRouter(tags=["monitors"])

MONITOR_CURSOR = TypeAdapter(tuple[Number, Words])


class MonitorQuery(Paging, fleet.FleetFilter):
    pass


class Monitor(fleet.Standing):
    received: int
    stored: int
    open: int = Field(description="Rows in windows that are not sealed yet.")
    duplicate: int
    too_late: int
    lost: int = Field(description="A lower bound, if any producer has timed out.")
    timed_out: int
    lagging: dict[str, int] = Field(
        description="Seconds behind or silent, by the producer that windows wait for."
    )
    rejected: dict[str, int]
    windows: int
    completeness: dict[str, int]
    verdicts: dict[str, int]
    bad_signatures: int


@router.get("/monitors")
def list_monitors(site: Site, who: Who, query: Annotated[MonitorQuery, Query()]) -> Page[Monitor]:
    """Each monitor's state and totals: the worst first, and then by name."""
    after = query.after(MONITOR_CURSOR)
    now = datetime.now(UTC)
    with site.database.reading() as connection:
        standings = fleet.standings(connection, query, who.scope, query.limit + 1, after, now)
        rows = queries.list_monitors(connection, [each.monitor for each in standings])
    totals = {row["monitor"]: row for row in rows}
    found = [Monitor.model_validate(totals[each.monitor] | dict(each)) for each in standings]
    return page(found, query.limit, lambda monitor: monitor.sort_key)


@router.get("/destinations")
def list_destinations(site: Site, who: Who) -> list[outbox.Health]:
    """Each destination's deliveries, backlog and last error. For admins of every monitor."""
    who.require("administer", "*")
    with site.database.reading() as connection:
        return outbox.health(connection)
