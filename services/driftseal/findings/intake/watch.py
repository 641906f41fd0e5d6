"""The one place that watches the wall clock: overdue results, snoozes that run out, and the heartbeat."""

from datetime import datetime, timedelta
from uuid import uuid4

from sqlalchemy import ColumnElement, Connection, func, select, union_all

from driftseal.cases.case import EVIDENCE, OVERDUE
from driftseal.cases.events import Heartbeat
from driftseal.findings.intake.monitor import lock_monitors
from driftseal.findings.triage.history import announce
from driftseal.findings.triage.queue import OPEN, count_by_status
from driftseal.infra.database import Database, leases
from driftseal.infra.database.queries import lagging_producers
from driftseal.infra.database.tables import cases, monitors, verdicts, windows
from driftseal.infra.evidence import Archive
from driftseal.report.words import lag_in_words

_FORGERY_MEMORY = timedelta(hours=1)
_AT_ONCE = 100  # so that a fleet that falls silent does not hold up the results that do come


def watch(database: Database, archive: Archive, now: datetime) -> None:
    with database.reading() as connection:
        changed = _late(connection, now).keys() ^ _open(connection, OVERDUE)
        calm = _open(connection, EVIDENCE, cases.c.until < now - _FORGERY_MEMORY)
        expired = set(
            connection.scalars(select(cases.c.monitor).where(cases.c.snoozed_until <= now))
        )
    if names := sorted(changed | calm | expired)[:_AT_ONCE]:
        with database.writing() as connection:
            locked = lock_monitors(connection, archive, now, names)
            # Asked again under the locks, since another process may have taken a record meanwhile.
            late, calm = (
                _late(connection, now),
                _open(connection, EVIDENCE, cases.c.until < now - _FORGERY_MEMORY),
            )
            lagging = lagging_producers(connection, names)
            for name, monitor in locked.items():
                if name in calm:
                    monitor.reducer.end_gap(
                        EVIDENCE, "No record has failed verification for an hour."
                    )
                if due := late.get(name):
                    reason = f"a result was due at {due:%Y-%m-%d %H:%M:%S} UTC and has not come"
                    if name in lagging:
                        reason += f": {lag_in_words(lagging[name])}"
                    monitor.reducer.report_gap(OVERDUE, reason, since=due)
                else:
                    monitor.reducer.end_gap(OVERDUE, "Results come again.")
                monitor.reducer.end_snoozes()


def beat(connection: Connection, now: datetime, every: timedelta) -> None:
    """It starts here and passes through the outbox, so it stops when intake or delivery does."""
    if leases.take(connection, "heartbeat", str(uuid4()), now, every):
        watched = connection.scalar(select(func.count(monitors.c.policy))) or 0
        open_cases = sum(count_by_status(connection, OPEN).values())
        announce(
            connection,
            Heartbeat(
                at=now,
                every_seconds=int(every.total_seconds()),
                monitors=watched,
                open_cases=open_cases,
            ),
        )


def _late(connection: Connection, now: datetime) -> dict[str, datetime]:
    # A verdict that was lost for good would hold its case open, and a resolved case would then mute real silence.
    passed = select(verdicts.c.sequence).where(
        verdicts.c.monitor == windows.c.monitor, verdicts.c.sequence > windows.c.sequence
    )
    accepted = select(cases.c.id).filter_by(
        monitor=windows.c.monitor, check_name=OVERDUE, status="resolved"
    )
    given_up = passed.exists() & accepted.where(cases.c.updated_at > windows.c.due_at).exists()
    late = union_all(
        select(monitors.c.name, monitors.c.due_at).where(monitors.c.due_at < now),
        select(windows.c.monitor, windows.c.due_at).where(windows.c.due_at < now, ~given_up),
    ).subquery()
    return dict(
        connection.execute(select(late.c.name, func.min(late.c.due_at)).group_by(late.c.name)).all()
    )


def _open(connection: Connection, check: str, *more: ColumnElement[bool]) -> set[str]:
    return set(
        connection.scalars(
            select(cases.c.monitor).filter_by(check_name=check, condition="unmeasured").where(*more)
        )
    )
