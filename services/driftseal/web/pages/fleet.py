"""The fleet: monitors down the page, and time across it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from driftseal import report
from driftseal.findings.triage import fleet
from driftseal.web.api.monitors import PLACE, MonitorQuery
from driftseal.web.api.paging import page
from driftseal.web.context import Site, Who
from driftseal.web.pages.rendering import render

router = APIRouter()

_RANGES = {
    "1h": (60, 1),
    "6h": (72, 5),
    "24h": (96, 15),
    "7d": (168, 60),
    "30d": (120, 360),
}  # cells, and minutes in each
_RANKS = {"NO_FINDING": 1, "UNKNOWN": 2, "FINDING": 3}
_STATES: tuple[report.State | None, ...] = (None, "clean", "unmeasured", "drifting")


class FleetQuery(MonitorQuery):
    range: Literal["1h", "6h", "24h", "7d", "30d"] = "24h"
    limit: int = Field(default=40, ge=1, le=200)


@dataclass(frozen=True)
class Axis:
    start: datetime
    cell: timedelta
    cells: int

    def at(self, cell: float) -> datetime:
        return self.start + cell * self.cell

    def outlines(self, spans: Sequence[fleet.Span]) -> dict[report.State, str]:
        """For each state, an SVG path over its cells. A cell shows the worst of its windows."""
        ranks = [0] * self.cells
        for start, end, revision, status in spans:
            since, until, rank = (
                (start - self.start) / self.cell,
                (end - self.start) / self.cell,
                _RANKS[status],
            )
            for at in range(max(0, math.floor(since)), min(self.cells, math.ceil(until))):
                if rank > ranks[at] or (revision and since <= at <= until - 1):
                    ranks[at] = rank
        paths: defaultdict[report.State, str] = defaultdict(str)
        first = 0
        for rank, run in groupby(ranks):
            length = len(list(run))
            if state := _STATES[rank]:
                paths[state] += f"M{first} 0h{length}v1H{first}z"
            first += length
        return paths


@router.get("/fleet")
def fleet_page(
    request: Request, site: Site, who: Who, query: Annotated[FleetQuery, Query()]
) -> Response:
    with site.database.reading() as connection:
        found = fleet.standings(connection, query, who.scope, query.limit + 1, query.after(PLACE))
        listed = page(found, query.limit, lambda each: each.place)
        axis = _axis(query.range, listed.items)
        spans = fleet.spans_of(
            connection, [each.monitor for each in listed.items], axis.start, axis.at(axis.cells)
        )
        counts = fleet.count_by_state(connection, query.model_copy(update={"state": []}), who.scope)
    rows = [(each, axis.outlines(spans.get(each.monitor, []))) for each in listed.items]
    return render(
        request,
        "fleet.html",
        query=query,
        rows=rows,
        axis=axis,
        counts=counts,
        cursor=listed.next,
        ranges=_RANGES,
    )


def _axis(name: str, shown: Sequence[fleet.Standing]) -> Axis:
    """It ends now, or with the newest result when all of them are older than it reaches."""
    cells, minutes = _RANGES[name]
    cell, end = timedelta(minutes=minutes), datetime.now(UTC)
    newest = max((each.measured_until for each in shown if each.measured_until), default=end)
    if newest <= end - cells * cell:
        end = newest
    return Axis(
        datetime.fromtimestamp(math.ceil(end.timestamp() / cell.seconds) * cell.seconds, UTC)
        - cells * cell,
        cell,
        cells,
    )
