"""Retention of what outlives windows: closed cases, earlier runs' lines, and their events."""

from collections import Counter
from collections.abc import Collection
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, Table, delete, func, select

from driftseal.infra.database.delivery_tables import deliveries
from driftseal.infra.database.tables import cases, history, outbox, windows


class OldHistory:
    """Counts what is from before a moment, and deletes it unless this is a dry run."""

    def __init__(self, connection: Connection, before: datetime, dry_run: bool) -> None:
        self._connection = connection
        self._before = before
        self._dry_run = dry_run

    def forget_events(self) -> int:
        """Those that a destination has not taken in all that time."""
        return self._remove(outbox, outbox.c.queued_at < self._before)

    def forget_cases(self, monitor: str, needed: Collection[int]) -> Counter[str]:
        """The caller holds the monitor's lock. `needed` are the ids of cases that must stay."""
        stale = select(cases.c.id).where(cases.c.monitor == monitor, *self._closed_long_ago())
        found = self._connection.scalars(stale if self._dry_run else stale.with_for_update())
        closed = [case for case in found if case not in needed]
        is_old_line = history.c.case_id.in_(closed) | self._is_of_an_earlier_run()
        own_cases = select(cases.c.id).filter_by(monitor=monitor)
        lines = self._remove(history, history.c.case_id.in_(own_cases) & is_old_line)
        its_line = select(history.c.id).filter_by(
            case_id=deliveries.c.case_id, uid=deliveries.c.uid
        )
        self._remove(deliveries, deliveries.c.case_id.in_(own_cases) & ~its_line.exists())
        return Counter(history_lines=lines, cases=self._remove(cases, cases.c.id.in_(closed)))

    def _closed_long_ago(self) -> list[ColumnElement[bool]]:
        late_lines = select(history.c.id).filter_by(case_id=cases.c.id)
        events = select(outbox.c.id).filter_by(case_id=cases.c.id)
        # A resolved case is all that writes off a verdict which never came.
        lost_verdicts = select(windows.c.sequence).filter_by(monitor=cases.c.monitor)
        return [
            cases.c.condition == "recovered",
            cases.c.status.in_(("new", "resolved")),
            cases.c.updated_at < self._before,
            ~late_lines.where(history.c.at >= self._before).exists(),
            ~events.where(outbox.c.queued_at >= self._before).exists(),
            ~lost_verdicts.where(windows.c.due_at < self._before).exists(),
        ]

    def _is_of_an_earlier_run(self) -> ColumnElement[bool]:
        """A case keeps its newest line, whatever its age."""
        lines = history.alias()
        newest = select(func.max(lines.c.id)).where(lines.c.case_id == history.c.case_id)
        run_began = select(cases.c.since).where(cases.c.id == history.c.case_id)
        is_earlier = history.c.at < run_began.scalar_subquery()
        has_a_later = history.c.id < newest.scalar_subquery()
        return (history.c.at < self._before) & is_earlier & has_a_later

    def _remove(self, table: Table, which: ColumnElement[bool]) -> int:
        if self._dry_run:
            count = select(func.count()).select_from(table).where(which)
            return self._connection.scalar(count) or 0
        return self._connection.execute(delete(table).where(which)).rowcount


def needed_cases(connection: Connection) -> set[int]:
    """Those that another names as its lead, and the newest, so that no id is given twice."""
    needed = set()
    newest = 0
    for case in connection.execute(select(*cases.c["id", "led_by", "faults"])):
        leads = {case.led_by, *(fault.get("led_by") for fault in case.faults)}
        needed |= leads - {case.id, None}
        newest = max(newest, case.id)
    return needed | {newest}


def monitors_with_old_lines(connection: Connection, before: datetime) -> set[str]:
    query = select(cases.c.monitor).join(history).where(history.c.at < before).distinct()
    return set(connection.scalars(query))
