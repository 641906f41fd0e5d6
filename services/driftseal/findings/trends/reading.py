"""Finds a monitor's trends."""

from collections.abc import Collection
from datetime import datetime
from functools import lru_cache
from operator import attrgetter

from sqlalchemy import ColumnElement, Connection, func, select

from driftseal.findings.trends.legend import Legend
from driftseal.findings.trends.tiers import DAILY, HOURLY, PERIODS, SHORT, period_start
from driftseal.findings.trends.trend import Trend
from driftseal.infra.database.trend_tables import legends, trends

IS_WINDOW = trends.c.sequence.is_not(None)

_CACHED_LEGENDS = 512
_COLUMNS = trends.c[Trend.__slots__]
_unpacked = lru_cache(_CACHED_LEGENDS)(Legend.unpacked)


def over_time(
    connection: Connection, monitor: str, segment: str, since: datetime, until: datetime, tier: int
) -> list[Trend]:
    """Those that start in this span, oldest first, folded no further than into this tier."""
    of_segment = trends.c.segment == segment
    if tier == SHORT:
        found = in_tier(connection, monitor, SHORT, since, until, of_segment)
        found += in_tier(connection, monitor, HOURLY, since, until, of_segment, IS_WINDOW)
        return sorted(found, key=attrgetter("since"))
    found = []
    for each in range(tier, SHORT - 1, -1):
        found += in_tier(connection, monitor, each, since, until, of_segment)
        if each != SHORT:
            since = _folded_until(connection, monitor, each, since)
    return sorted(found, key=attrgetter("since"))


def within(
    connection: Connection,
    monitor: str,
    segment: str,
    since: datetime,
    until: datetime,
    tier: int = DAILY,
) -> list[Trend]:
    """Exactly the windows that start in this span, oldest first, in as few trends as may be."""
    if since >= until:
        return []
    if tier == SHORT:
        return over_time(connection, monitor, segment, since, until, SHORT)
    first = period_start(since, tier)
    if first < since:
        first += PERIODS[tier]
    end = period_start(until, tier)
    if first >= end:
        return within(connection, monitor, segment, since, until, tier - 1)
    return [
        *within(connection, monitor, segment, since, first, tier - 1),
        *over_time(connection, monitor, segment, first, end, tier),
        *within(connection, monitor, segment, end, until, tier - 1),
    ]


def first_start(connection: Connection, monitor: str) -> datetime | None:
    """Of the monitor's oldest trend."""
    oldest = select(func.min(trends.c.since)).filter_by(monitor=monitor)
    starts = [connection.scalar(oldest.filter_by(tier=tier)) for tier in (SHORT, HOURLY, DAILY)]
    return min(filter(None, starts), default=None)


def in_tier(
    connection: Connection,
    monitor: str,
    tier: int,
    since: datetime,
    until: datetime,
    *conditions: ColumnElement[bool],
) -> list[Trend]:
    query = select(*_COLUMNS).filter_by(monitor=monitor, tier=tier)
    query = query.where(trends.c.since >= since, trends.c.since < until, *conditions)
    rows = connection.execute(query).mappings().all()
    by_id = _legends(connection, monitor, {row["legend"] for row in rows})
    return [Trend(**dict(row, legend=by_id[row["legend"]])) for row in rows]


def _folded_until(connection: Connection, monitor: str, tier: int, after: datetime) -> datetime:
    """The end of the tier's newest fold, or `after` if that is later."""
    newest = select(trends.c.since).filter_by(monitor=monitor, tier=tier)
    newest = newest.where(~IS_WINDOW, trends.c.since >= period_start(after, tier))
    since = connection.scalar(newest.order_by(trends.c.since.desc()).limit(1))
    return period_start(since, tier) + PERIODS[tier] if since else after


def _legends(connection: Connection, monitor: str, ids: Collection[int]) -> dict[int, Legend]:
    if not ids:
        return {}
    query = select(legends.c.id, legends.c.content).filter_by(monitor=monitor)
    found = connection.execute(query.where(legends.c.id.in_(ids)))
    return {number: _unpacked(content) for number, content in found}
