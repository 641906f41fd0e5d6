"""A monitor's judged windows, found by time."""

from datetime import datetime
from typing import Any, cast

from sqlalchemy import ColumnElement, Connection, Row, func, select

from driftseal.infra.database.tables import verdicts

_MOST_IN_A_SPAN = 5_000
_WORST_LAST = ("NO_FINDING", "UNKNOWN", "FINDING")
_WINDOWS = select(*verdicts.c["sequence", "window_start", "finding_status"])


def worst_between(
    connection: Connection, monitor: str, since: datetime | None, until: datetime | None
) -> int | None:
    """The sequence of the worst window that overlaps this time, and of equals the latest."""
    query = _WINDOWS.filter_by(monitor=monitor).order_by(verdicts.c.sequence.desc())
    if since:
        query = query.where(verdicts.c.window_end > since)
    if until:
        query = query.where(verdicts.c.window_start < until)
    newest: dict[datetime, Row[Any]] = {}
    for row in connection.execute(query.limit(_MOST_IN_A_SPAN)):
        newest.setdefault(row.window_start, row)
    if not newest:
        return None
    return int(max(newest.values(), key=_badness).sequence)


def newest_revision(connection: Connection, monitor: str, sequence: int) -> int:
    """The sequence of the last verdict on the same window. Late rows bring a new one."""
    own = select(verdicts.c.window_start).filter_by(monitor=monitor, sequence=sequence)
    query = select(func.max(verdicts.c.sequence)).where(
        verdicts.c.monitor == monitor,
        verdicts.c.sequence >= sequence,
        verdicts.c.window_start == own.correlate(None).scalar_subquery(),
    )
    return connection.scalar(query) or sequence


def exists(connection: Connection, monitor: str, sequence: int) -> bool:
    query = _WINDOWS.filter_by(monitor=monitor, sequence=sequence)
    return connection.execute(query).first() is not None


def before(connection: Connection, monitor: str, moment: datetime) -> int | None:
    """The sequence of the last window that starts before this moment."""
    start = verdicts.c.window_start
    return _first(connection, monitor, start < moment, start.desc())


def from_on(connection: Connection, monitor: str, moment: datetime) -> int | None:
    """The sequence of the first window that starts at this moment or later."""
    start = verdicts.c.window_start
    return _first(connection, monitor, start >= moment, start.asc())


def _first(
    connection: Connection, monitor: str, which: ColumnElement[bool], order: ColumnElement[Any]
) -> int | None:
    """Of a window with revisions, the newest."""
    query = select(verdicts.c.sequence).filter_by(monitor=monitor).where(which)
    query = query.order_by(order, verdicts.c.sequence.desc())
    return cast(int | None, connection.scalar(query.limit(1)))


def _badness(row: Row[Any]) -> tuple[int, datetime]:
    return _WORST_LAST.index(row.finding_status), row.window_start
