"""How far verdicts are behind the windows that they are owed for."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from driftseal.contracts.errors import DriftsealError
from driftseal.contracts.settings import Settings
from driftseal.contracts.spelling import counted
from driftseal.infra.database.tables import monitors, verdicts, windows
from driftseal.infra.evidence import Archive
from driftseal.runtime.health.diagnosis.problem import SetupProblem

_NOTABLE_SECONDS = 30
_MONITORS_READ = 20  # of those whose verdicts are due first
_WHEN_SEALED = (
    "Read the evaluator's log. If it is only busy, run another `driftseal serve evaluator`."
)
_WHEN_NOT_SEALED = "Read the logs of the assembler and the findings service."


class Owed(NamedTuple):
    """The monitors whose verdicts are due first."""

    pending: dict[str, int]  # the sequence of each one's oldest sealed window without a verdict
    due_at: dict[str, datetime]  # when each one's next verdict is overdue


class Delay(NamedTuple):
    seconds: int = 0
    monitor: str | None = None  # the one that has waited longest
    is_sealed: bool = False

    @property
    def is_notable(self) -> bool:
        return self.seconds >= _NOTABLE_SECONDS

    def sentence(self) -> str:
        if not self.seconds:
            return "Evaluation is up to date."
        wait = "a sealed window to be judged" if self.is_sealed else "a window that has ended"
        amount = counted(self.seconds, "second")
        return f"Evaluation is {amount} behind: {self.monitor} waits for {wait}."


def owed_verdicts(connection: Connection) -> Owed:
    """A window that the evaluator has gone past is lost, and has a case of its own."""
    later_verdicts = select(verdicts.c.sequence).where(
        verdicts.c.monitor == windows.c.monitor, verdicts.c.sequence > windows.c.sequence
    )
    pending = (
        select(windows.c.monitor, func.min(windows.c.sequence))
        .where(windows.c.due_at.is_not(None), ~later_verdicts.exists())
        .group_by(windows.c.monitor)
        .order_by(func.min(windows.c.due_at))
    )
    due = (
        select(monitors.c.name, monitors.c.due_at)
        .where(monitors.c.due_at.is_not(None))
        .order_by(monitors.c.due_at)
    )
    return Owed(
        dict(connection.execute(pending.limit(_MONITORS_READ)).all()),
        dict(connection.execute(due.limit(_MONITORS_READ)).all()),
    )


def longest_delay(settings: Settings, owed: Owed, now: datetime) -> Delay | None:
    """None if the store cannot be read, which is reported as a problem of its own."""
    with suppress(DriftsealError):
        delays = _delays(Archive.open(settings), owed, now)
        return max([Delay(), *delays], key=lambda delay: delay.seconds)
    return None


def delay_problems(delay: Delay | None) -> Iterator[SetupProblem]:
    if delay and delay.is_notable:
        mend = _WHEN_SEALED if delay.is_sealed else _WHEN_NOT_SEALED
        yield SetupProblem("behind", delay.sentence(), mend)


def _delays(archive: Archive, owed: Owed, now: datetime) -> Iterator[Delay]:
    for monitor, sequence in owed.pending.items():
        sealed_at = archive.manifest(monitor, sequence).document.sealed_at
        yield Delay(int((now - sealed_at).total_seconds()), monitor, is_sealed=True)
    for monitor, due_at in owed.due_at.items():
        _, rules = archive.newest_policy(monitor).document.policy.require_publishable()
        if rules.clock == "wall" and monitor not in owed.pending:
            closed_at = due_at - timedelta(microseconds=rules.overdue_after)
            yield Delay(int((now - closed_at).total_seconds()), monitor)
