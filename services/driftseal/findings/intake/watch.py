"""What the wall clock changes: overdue results, snoozes that run out, and the heartbeat."""

from datetime import datetime, timedelta
from uuid import uuid4

from sqlalchemy import ColumnElement, Connection, func, select, union_all

from driftseal.cases.case import EVIDENCE, OVERDUE
from driftseal.cases.events import Heartbeat
from driftseal.findings.intake.monitor import lock_monitors
from driftseal.findings.triage.history import announce
from driftseal.findings.triage.queue import OPEN, count_by_status
from driftseal.infra.database import Database, leases
from driftseal.infra.database.queries import NOT_RETIRED, lagging_producers
from driftseal.infra.database.tables import cases, monitors, verdicts, windows
from driftseal.infra.evidence import Archive
from driftseal.policy import Policy
from driftseal.report.words import lag_in_words

_EVIDENCE_CASE_RECOVERS_AFTER = timedelta(hours=1)
_CATCHING_UP = timedelta(minutes=5)  # after an outage, monitors recover one by one
_MONITORS_PER_CALL = 100  # so that a silent fleet does not hold up the results that do come


def watch(database: Database, archive: Archive, now: datetime) -> None:
    """Opens and recovers the cases that depend on the time, and wakes snoozed ones."""
    with database.reading() as connection:
        names = _monitors_to_update(connection, now)[:_MONITORS_PER_CALL]
    if not names:
        return
    with database.writing() as connection:
        locked = lock_monitors(connection, archive, now, names)
        # Asked again under the locks, since another process may have taken a record meanwhile.
        overdue = _overdue_since(connection, now)
        quiet = _with_quiet_evidence_case(connection, now)
        lagging = lagging_producers(connection, names)
        for name, monitor in locked.items():
            if name in quiet:
                monitor.reducer.end_gap(EVIDENCE, "No record has failed verification for an hour.")
            if name in overdue:
                reason = _overdue_reason(monitor.policy(), overdue[name], lagging.get(name))
                monitor.reducer.report_gap(OVERDUE, reason, since=overdue[name])
            else:
                monitor.reducer.end_gap(OVERDUE, "Results come again.")
            monitor.reducer.end_snoozes()


def beat(connection: Connection, now: datetime, every: timedelta) -> None:
    """Queues a heartbeat if one is due. It stops arriving when intake or delivery stops."""
    # The holder is new each time, so the lease is had only once the last has run out.
    if not leases.take(connection, "heartbeat", str(uuid4()), now, every):
        return
    heartbeat = Heartbeat(
        at=now,
        every_seconds=int(every.total_seconds()),
        monitors=connection.scalar(select(func.count(monitors.c.policy)).where(NOT_RETIRED)) or 0,
        open_cases=sum(count_by_status(connection, OPEN).values()),
    )
    announce(connection, heartbeat)


def _monitors_to_update(connection: Connection, now: datetime) -> list[str]:
    overdue = set(_overdue_since(connection, now))
    reported = _with_open_gap(connection, OVERDUE)
    names = overdue.symmetric_difference(reported)
    names.update(_outlasting_an_outage(connection, now))
    names.update(_with_quiet_evidence_case(connection, now))
    names.update(connection.scalars(select(cases.c.monitor).where(cases.c.snoozed_until <= now)))
    return sorted(names)


def _outlasting_an_outage(connection: Connection, now: datetime) -> set[str]:
    """The monitors that are still overdue a while after the incident that they were part of."""
    lead = cases.alias("lead")
    has_ended = select(lead.c.id).where(
        lead.c.id == cases.c.led_by,
        lead.c.condition == "recovered",
        lead.c.updated_at < now - _CATCHING_UP,
    )
    return _with_open_gap(connection, OVERDUE, has_ended.exists())


def _overdue_since(connection: Connection, now: datetime) -> dict[str, datetime]:
    """For each monitor that has overdue results, when the first of them was due."""
    late_monitors = select(monitors.c.name, monitors.c.due_at).where(monitors.c.due_at < now)
    late_windows = select(windows.c.monitor, windows.c.due_at).where(
        windows.c.due_at < now, ~_is_written_off()
    )
    late = union_all(late_monitors, late_windows).subquery()
    earliest = select(late.c.name, func.min(late.c.due_at)).group_by(late.c.name)
    return dict(connection.execute(earliest).all())


def _is_written_off() -> ColumnElement[bool]:
    """Whether later verdicts have passed a window, and someone has resolved its overdue case.

    Otherwise one lost verdict would keep that case from recovering, and it would hide new silences.
    """
    later_verdicts = select(verdicts.c.sequence).where(
        verdicts.c.monitor == windows.c.monitor, verdicts.c.sequence > windows.c.sequence
    )
    resolved_since = (
        select(cases.c.id)
        .filter_by(monitor=windows.c.monitor, check_name=OVERDUE, status="resolved")
        .where(cases.c.updated_at > windows.c.due_at)
    )
    return later_verdicts.exists() & resolved_since.exists()


def _overdue_reason(policy: Policy | None, due_at: datetime, lagging: dict[str, int] | None) -> str:
    is_job = policy and policy.window and policy.window.clock == "run"
    awaited = "the result of the job's next run" if is_job else "a result"
    reason = f"{awaited} was due at {due_at:%Y-%m-%d %H:%M:%S} UTC and has not come"
    if lagging:
        reason += f": {lag_in_words(lagging)}"
    return reason


def _with_quiet_evidence_case(connection: Connection, now: datetime) -> set[str]:
    is_quiet = cases.c.until < now - _EVIDENCE_CASE_RECOVERS_AFTER
    return _with_open_gap(connection, EVIDENCE, is_quiet)


def _with_open_gap(connection: Connection, check: str, *more: ColumnElement[bool]) -> set[str]:
    query = select(cases.c.monitor).filter_by(check_name=check, condition="unmeasured")
    return set(connection.scalars(query.where(*more)))
