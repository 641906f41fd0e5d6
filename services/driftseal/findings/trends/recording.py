"""Stores the trends of new verdicts, and folds each hour and day that is over."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, bindparam, delete, select

from driftseal.findings.trends.legend import Legend
from driftseal.findings.trends.reading import IN_WINDOW_TIERS, IS_WINDOW, in_tier
from driftseal.findings.trends.tiers import DAILY, HOURLY, PERIODS, SHORT, period_start, tier_of
from driftseal.findings.trends.trend import Trend, folded, trends_of
from driftseal.infra.database.trend_tables import legends, trends
from driftseal.infra.evidence.documents import Verdict

_Place = tuple[str, datetime]  # a window's monitor and start

_REMOVE_WINDOW = delete(trends).where(
    trends.c.monitor == bindparam("name"),
    trends.c.since == bindparam("start"),
    (trends.c.tier == SHORT) | (trends.c.tier == HOURLY),
    IS_WINDOW,
)


def record_trends(
    connection: Connection,
    verdicts: Sequence[Verdict],
    measured_until: Mapping[str, datetime | None],
) -> None:
    """`measured_until` has the end of each monitor's newest window before these.

    The caller has locked the monitors. A window's newest revision takes the place of the others.
    """
    by_monitor: defaultdict[str, list[Trend]] = defaultdict(list)
    for verdict in _newest_revisions(connection, verdicts):
        for trend in trends_of(verdict):
            by_monitor[verdict.window.monitor].append(trend)
    store_windows(connection, by_monitor, measured_until)


def store_windows(
    connection: Connection,
    by_monitor: Mapping[str, list[Trend]],
    measured_until: Mapping[str, datetime | None],
) -> None:
    """None of these windows has a trend yet."""
    rows = [_row(name, tier_of(each), each) for name, own in by_monitor.items() for each in own]
    if not rows:
        return
    _store_legends(connection, by_monitor)
    connection.execute(trends.insert(), rows)
    for name, windows in by_monitor.items():
        for tier in (HOURLY, DAILY):
            for start in _periods_to_fold(windows, measured_until[name], tier):
                _fold(connection, name, tier, start)


def prune_trends(
    connection: Connection, monitor: str, before: datetime, days_before: datetime | None
) -> None:
    """Deletes whole days: their windows and hours before one moment, their folds before another."""
    of_monitor = trends.c.monitor == monitor
    deleted = 0
    for tier, moment in ((SHORT, before), (HOURLY, before), (DAILY, days_before)):
        if moment:
            is_old = trends.c.tier == tier, trends.c.since < period_start(moment, DAILY)
            deleted += connection.execute(delete(trends).where(of_monitor, *is_old)).rowcount
    if deleted:
        is_unused = legends.c.id.not_in(select(trends.c.legend).where(of_monitor))
        connection.execute(delete(legends).where(legends.c.monitor == monitor, is_unused))


def _newest_revisions(connection: Connection, verdicts: Sequence[Verdict]) -> list[Verdict]:
    """Leaves out those that a later one amends, and deletes the trends that these amend."""
    newest: dict[_Place, Verdict] = {}
    for verdict in sorted(verdicts, key=lambda verdict: verdict.sequence):
        newest[verdict.window.monitor, verdict.window.start] = verdict
    stored = select(trends.c.monitor, trends.c.since, trends.c.sequence).where(
        trends.c.monitor.in_({name for name, _ in newest}),
        trends.c.since.in_({start for _, start in newest}),
        IN_WINDOW_TIERS,
        IS_WINDOW,
    )
    amended = []
    for name, start, sequence in connection.execute(stored.distinct()).all():
        if (name, start) not in newest:
            continue
        if sequence >= newest[name, start].sequence:
            del newest[name, start]
        else:
            amended.append({"name": name, "start": start})
    if amended:
        connection.execute(_REMOVE_WINDOW, amended)
    return list(newest.values())


def _store_legends(connection: Connection, by_monitor: Mapping[str, list[Trend]]) -> None:
    wanted: dict[tuple[str, int], Legend] = {
        (name, each.legend.id): each.legend for name, own in by_monitor.items() for each in own
    }
    stored = select(legends.c.monitor, legends.c.id).where(
        legends.c.monitor.in_(by_monitor), legends.c.id.in_({number for _, number in wanted})
    )
    new = wanted.keys() - set(map(tuple, connection.execute(stored)))
    rows = [{"monitor": key[0], "id": key[1], "content": wanted[key].packed()} for key in new]
    if rows:
        connection.execute(legends.insert(), rows)


def _periods_to_fold(
    windows: Sequence[Trend], measured_until: datetime | None, tier: int
) -> list[datetime]:
    """The starts of those that these windows end, or that were over and have changed."""
    starts = {period_start(each.since, tier) for each in windows if tier_of(each) < tier}
    newest_end = max(each.until for each in windows)
    if measured_until:
        newest_end = max(newest_end, measured_until)
        was_under_way = period_start(measured_until, tier) < measured_until
        if was_under_way:
            starts.add(period_start(measured_until, tier))
    return sorted(start for start in starts if start + PERIODS[tier] <= newest_end)


def _fold(connection: Connection, monitor: str, tier: int, start: datetime) -> None:
    end = start + PERIODS[tier]
    alike = defaultdict(list)
    for part in in_tier(connection, monitor, tier - 1, start, end):
        alike[part.segment, part.legend.id].append(part)
    if not alike:
        return
    in_period = trends.c.since >= start, trends.c.since < end
    earlier_folds = delete(trends).filter_by(monitor=monitor, tier=tier).where(~IS_WINDOW)
    connection.execute(earlier_folds.where(*in_period))
    rows = [_row(monitor, tier, folded(parts)) for parts in alike.values()]
    connection.execute(trends.insert(), rows)


def _row(monitor: str, tier: int, trend: Trend) -> dict[str, Any]:
    own = {name: getattr(trend, name) for name in Trend.__slots__}
    return own | {"monitor": monitor, "tier": tier, "legend": trend.legend.id}
