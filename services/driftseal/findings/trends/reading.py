"""Finds a monitor's trends."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from operator import attrgetter
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, func, select

from driftseal.findings.trends.legend import Legend
from driftseal.findings.trends.tiers import DAILY, HOURLY, PERIODS, SHORT, period_start
from driftseal.findings.trends.trend import Trend
from driftseal.infra.database.trend_tables import legends, trends

IS_WINDOW = trends.c.sequence.is_not(None)
IN_WINDOW_TIERS = trends.c.tier.in_((SHORT, HOURLY))

_CACHED_LEGENDS = 512
_COLUMNS = trends.c[("monitor", *Trend.__slots__)]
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
    return [trend for _, trend in _read(connection, query)]


def of_windows(
    connection: Connection, starts: Mapping[str, datetime], segment: str
) -> dict[str, Trend]:
    """By monitor, that of its window with this start."""
    is_near = trends.c.monitor.in_(starts) & trends.c.since.in_(set(starts.values()))
    query = select(*_COLUMNS).filter_by(segment=segment).where(is_near, IN_WINDOW_TIERS, IS_WINDOW)
    return {name: trend for name, trend in _read(connection, query) if trend.since == starts[name]}


def _folded_until(connection: Connection, monitor: str, tier: int, after: datetime) -> datetime:
    """The end of the tier's newest fold, or `after` if that is later."""
    newest = select(trends.c.since).filter_by(monitor=monitor, tier=tier)
    newest = newest.where(~IS_WINDOW, trends.c.since >= period_start(after, tier))
    since = connection.scalar(newest.order_by(trends.c.since.desc()).limit(1))
    return period_start(since, tier) + PERIODS[tier] if since else after


def _read(connection: Connection, query: Select[Any]) -> list[tuple[str, Trend]]:
    """Each with its monitor."""
    rows: Sequence[Any] = connection.execute(query).all()
    if not rows:
        return []
    contents = select(legends.c.id, legends.c.content).where(
        legends.c.monitor.in_({row.monitor for row in rows}),
        legends.c.id.in_({row.legend for row in rows}),
    )
    by_id = {number: _unpacked(content) for number, content in connection.execute(contents)}
    return [(name, Trend(by_id[legend], *figures)) for name, legend, *figures in rows]
