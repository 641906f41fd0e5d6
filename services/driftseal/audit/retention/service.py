"""The service that runs a round of retention whenever one is due."""

import logging
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from driftseal.audit.retention.round import Round
from driftseal.audit.retention.settings import RetentionSettings
from driftseal.contracts.errors import Unavailable
from driftseal.contracts.spelling import counted
from driftseal.infra.database import Database, leases
from driftseal.infra.database.connection import server_time
from driftseal.infra.database.rounds import LastRound, last_round, record_round
from driftseal.infra.evidence import Archive, Signer

log = logging.getLogger(__name__)

_LEASE_NAME = "retention"
_LEASE_LENGTH = timedelta(minutes=5)
_LOOK_EVERY = timedelta(seconds=20)
_IDLE_SECONDS = 0.1
_PROBLEMS_KEPT = 5
_MOST_AHEAD = timedelta(hours=1)


class RetentionService:
    """A lease keeps replicas from doing the same work. Safety does not rest on it."""

    def __init__(
        self,
        archive: Archive,
        database: Database,
        settings: RetentionSettings,
        signer: Signer | None,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        self._archive = archive
        self._database = database
        self._settings = settings
        self._signer = signer
        self._clock = clock
        self._every = timedelta(microseconds=settings.retain_every)
        self._trust_edition = archive.trust.edition()
        self._holder = str(uuid4())
        self._looked_at: datetime | None = None
        self._steps: Iterator[bool] | None = None

    def turn(self) -> None:
        if self._signer:
            self._archive.trust.require_edition(self._trust_edition)
        if self._settings.is_on and self._is_time_to_look():
            self._look()
        if self._steps is None:
            time.sleep(_IDLE_SECONDS)
        elif not next(self._steps, False):
            self.finish()

    @property
    def is_at_work(self) -> bool:
        return self._steps is not None

    def finish(self) -> None:
        """A round that is cut short begins again, in whichever replica looks next."""
        if self._steps is not None:
            self._steps = None
            with self._database.writing() as connection:
                leases.give_up(connection, _LEASE_NAME, self._holder)

    def close(self) -> None:
        self._database.close()

    def _is_time_to_look(self) -> bool:
        return self._looked_at is None or _are_apart(self._looked_at, self._clock(), _LOOK_EVERY)

    def _look(self) -> None:
        """Begins a round that is due, or renews the lease of the one under way."""
        now = self._clock()
        self._looked_at = now
        with self._database.writing() as connection:
            last = last_round(connection)
            is_due = last is None or _are_apart(last.finished_at, now, self._every)
            if is_due:
                _require_right_clock(now, server_time(connection))
            is_ours = is_due and leases.take(
                connection, _LEASE_NAME, self._holder, now, _LEASE_LENGTH
            )
        if not is_ours:
            self._steps = None
        elif self._steps is None:
            self._steps = self._run(Round(self._archive, self._database, self._settings, now))

    def _run(self, current: Round) -> Iterator[bool]:
        for _ in current.steps(self._signer):
            yield True
        problems = [f"{monitor}: {problem}" for monitor, problem in current.report.problems]
        now = self._clock()
        finished = LastRound(
            finished_at=now,
            due_at=now + self._every,
            counts=current.counts,
            problem_count=len(problems),
            problems=problems[:_PROBLEMS_KEPT],
        )
        with self._database.writing() as connection:
            record_round(connection, finished)
        log.info("a round has ended, and deleted %s", finished.deleted())
        if finished.counts["locked_files"]:
            locked = counted(finished.counts["locked_files"], "file")
            log.warning("the store would not delete %s", locked)
        if current.undelivered_events:
            log.warning("dropped %d events that were never delivered", current.undelivered_events)
        for problem in finished.problems:
            log.warning("left what does not verify: %s", problem)


def _are_apart(then: datetime, now: datetime, pause: timedelta) -> bool:
    """`then` lies in the future if a wrong clock has been put back since."""
    return abs(now - then) >= pause


def _require_right_clock(own: datetime, second: datetime | None) -> None:
    """By a clock that is ahead, all evidence would seem old."""
    if second and own - second > _MOST_AHEAD:
        raise Unavailable(
            f"this machine's clock says {own:%Y-%m-%d %H:%M} UTC, and the database's "
            f"{second:%Y-%m-%d %H:%M}: nothing is deleted until they agree"
        )
