"""The one place that watches the wall clock: a result that is due and has not come is a case."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection, func, select, union_all

from driftseal.cases import Track
from driftseal.contracts.names import WHOLE_WINDOW
from driftseal.contracts.policy.window import WindowPolicy
from driftseal.contracts.time import to_datetime, to_instant
from driftseal.findings.casework import lock_monitor, save_tracks, tracks_of
from driftseal.findings.storage.tables import cases, monitors, windows

OVERDUE = "overdue"


def next_result_due(possible_rules: Sequence[WindowPolicy], after: datetime) -> datetime | None:
    """When the window that follows `after` is overdue, under any of these rules. History is never due."""
    if possible_rules[-1].clock == "event":
        return None
    start = to_instant(after)
    return to_datetime(max(start - start % r.length + r.length + r.grace + r.overdue_after for r in possible_rules))


def watch(connection: Connection, now: datetime) -> None:
    late = union_all(
        select(monitors.c.name, monitors.c.due_at).where(monitors.c.due_at < now),
        select(windows.c.monitor, windows.c.due_at).where(windows.c.due_at < now),
    ).subquery()
    due: dict[str, datetime] = dict(
        connection.execute(select(late.c.name, func.min(late.c.due_at)).group_by(late.c.name)).all()
    )
    known = set(connection.scalars(select(cases.c.monitor).filter_by(check_name=OVERDUE, condition="unmeasured")))
    key = WHOLE_WINDOW, OVERDUE
    for name in sorted(known ^ due.keys()):
        monitor = lock_monitor(connection, name)
        if name in due:
            reason = f"a result was due at {due[name]:%Y-%m-%d %H:%M:%S} UTC and has not come"
            span = {"since": due[name], "until": now}
            track = Track(segment=WHOLE_WINDOW, check=OVERDUE, condition="unmeasured", reason=reason, **span)
        else:
            track = tracks_of(monitor)[key].model_copy(update={"condition": "recovered", "until": now})
        save_tracks(connection, monitor, {key: track}, now)
