"""The fleet: monitors down the page, and time across it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import groupby
from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from driftseal import report
from driftseal.findings.triage import fleet
from driftseal.report.axis import Axis
from driftseal.web.api.monitors import MONITOR_CURSOR, MonitorQuery
from driftseal.web.api.paging import page
from driftseal.web.context import Moment, Site, Who
from driftseal.web.pages.rendering import render

router = APIRouter()

_Range = Literal["1h", "6h", "24h", "7d", "30d"]
# A cell's rank is its index in _STATES. Zero is a cell without a result.
_RANKS = {"NO_FINDING": 1, "UNKNOWN": 2, "FINDING": 3}
_STATES: tuple[report.State | None, ...] = (None, "clean", "unmeasured", "drifting")


class FleetQuery(MonitorQuery):
    range: _Range = "24h"
    limit: int = Field(default=40, ge=1, le=200)
    until: Moment | None = None  # where the axis ends


@router.get("/fleet")
def fleet_page(
    request: Request, site: Site, who: Who, query: Annotated[FleetQuery, Query()]
) -> Response:
    after = query.after(MONITOR_CURSOR)
    in_any_state = query.model_copy(update={"state": []})
    now = datetime.now(UTC)
    with site.database.reading() as connection:
        found = fleet.standings(connection, query, who.scope, query.limit + 1, after, now)
        listed = page(found, query.limit, lambda standing: standing.sort_key)
        axis = _axis(query, listed.items, now)
        names = [standing.monitor for standing in listed.items]
        spans = fleet.spans_of(connection, names, axis.start, axis.end)
        counts = fleet.count_by_state(connection, in_any_state, who.scope, now)
    rows = [(each, _outlines(axis, spans.get(each.monitor, []))) for each in listed.items]
    return render(
        request,
        "fleet.html",
        query=query,
        rows=rows,
        axis=axis,
        counts=counts,
        cursor=listed.next,
        ranges=get_args(_Range),
        now=now,
    )


def _axis(query: FleetQuery, shown: Sequence[fleet.Standing], now: datetime) -> Axis:
    """Unless told, it ends now, or with the newest result if it would otherwise show none."""
    axis = Axis.ending(query.until or now, query.range)
    newest = max((each.measured_until for each in shown if each.measured_until), default=now)
    if newest <= axis.start and not query.until:
        return Axis.ending(newest, query.range)
    return axis


def _outlines(axis: Axis, spans: Sequence[fleet.StatusSpan]) -> dict[report.State, str]:
    """For each state, an SVG path over its cells."""
    paths: defaultdict[report.State, str] = defaultdict(str)
    first = 0
    for rank, run in groupby(_ranks(axis, spans)):
        length = len(list(run))
        state = _STATES[rank]
        if state:
            paths[state] += f"M{first} 0h{length}v1H{first}z"
        first += length
    return paths


def _ranks(axis: Axis, spans: Sequence[fleet.StatusSpan]) -> list[int]:
    """A cell shows its worst window, unless a revision covers all of the cell."""
    ranks = [0] * axis.cells
    for span in spans:
        since = axis.place(span.since)
        until = axis.place(span.until)
        rank = _RANKS[span.finding_status]
        first = max(0, math.floor(since))
        end = min(axis.cells, math.ceil(until))
        for cell in range(first, end):
            is_revised = span.revision > 0 and since <= cell <= until - 1
            if is_revised or rank > ranks[cell]:
                ranks[cell] = rank
    return ranks
