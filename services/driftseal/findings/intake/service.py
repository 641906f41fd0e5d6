"""The loop: verify each record, store them, commit."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any, NamedTuple

from sqlalchemy import Connection, exc

from driftseal.contracts.avro import TOPIC_RESET
from driftseal.contracts.errors import BadEvidence, Unavailable
from driftseal.contracts.names import is_monitor_name
from driftseal.contracts.time import SECOND, now
from driftseal.findings.intake.missed import Missed
from driftseal.findings.intake.records import KINDS, Intake, RefusedRecord
from driftseal.findings.intake.watch import beat, watch
from driftseal.infra.broker import Batch, Log
from driftseal.infra.database import Database
from driftseal.infra.database.restores import HighWater
from driftseal.infra.evidence import Archive, Signed

log = logging.getLogger(__name__)

_GROUP = "findings"
_LONGEST_CATCHING_UP = 120 * SECOND
_POLL_SECONDS = 0.02
_WATCH_SECONDS, _SWEEP_SECONDS = 1, 0.05
_RECORDS_PER_TRANSACTION = 200
# These come from what a record holds, so trying again would never help.
_UNFIT = (
    exc.DataError,
    exc.IntegrityError,
    ArithmeticError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
)


class _Record(NamedTuple):
    content: Signed[Any] | RefusedRecord
    place: tuple[Batch, int] | None = None  # none if it comes from the store


class Findings:
    def __init__(
        self,
        log: Log,
        archive: Archive,
        database: Database,
        heartbeat: timedelta = timedelta(minutes=5),
        high_water: HighWater | None = None,
    ) -> None:
        """`high_water` is to outlive the service, which a restore makes fail and start again."""
        self._archive, self._database, self._heartbeat = archive, database, heartbeat
        self._log, self._topics = log, [log.topics.windows, log.topics.results]
        self._watched_at, self._started, self._caught_up = time.monotonic(), now(), False
        self._missed = Missed(archive, database)
        self._high_water = high_water or HighWater()
        self._knows_commits = False
        self._reader = log.reader(_GROUP, self._topics)

    def turn(self) -> None:
        if not self._knows_commits:
            self._learn_commits()
        batches = self._reader.poll(_POLL_SECONDS)
        self._store_all(self._records(batches))
        if batches:
            with self._writing() as connection:
                reached = {(batch.topic, batch.partition): batch.next_offset for batch in batches}
                self._high_water.advance(connection, reached)
            self._remember_high_water()
        for batch in batches:
            self._reader.commit(batch.topic, batch.partition, batch.next_offset)
        self._caught_up |= bool(batches) and all(
            batch.times[-1] > self._started for batch in batches
        )
        if time.monotonic() - self._watched_at >= _WATCH_SECONDS:
            self._watched_at = time.monotonic()
            with self._writing() as connection:
                beat(connection, datetime.now(UTC), self._heartbeat)
            self._store_all(map(_Record, self._missed.sweep(_SWEEP_SECONDS)))
            if self._has_caught_up() and not self._missed.is_refilling:
                watch(self._database, self._archive, datetime.now(UTC))
            self._remember_high_water()

    @contextmanager
    def _writing(self) -> Iterator[Connection]:
        """Nothing is written to a restored database before the restore has been noticed."""
        with self._database.writing() as connection:
            if self._high_water.notice_restore(connection, datetime.now(UTC)):
                log.warning("the database is behind the log, as after a restore: refilling it")
                self._missed.refill()
            yield connection

    def _learn_commits(self) -> None:
        """Without the log nothing comes, and the clock must still be watched."""
        try:
            commits = self._log.progress(_GROUP, self._topics).commits
        except Unavailable:
            return
        with self._database.writing() as connection:
            self._high_water.include_commits(connection, commits)
        self._knows_commits = True

    def _remember_high_water(self) -> None:
        with self._database.reading() as connection:
            self._high_water.remember(connection)

    def _has_caught_up(self) -> bool:
        """After a restart, results that wait in the log are not overdue."""
        if not self._caught_up:
            try:
                idle = not self._log.progress(_GROUP, self._topics).lag
            except Unavailable:
                idle = True
            self._caught_up = idle or now() - self._started > _LONGEST_CATCHING_UP
        return self._caught_up

    def _records(self, batches: list[Batch]) -> Iterator[_Record]:
        for batch in batches:
            for at in range(len(batch.values)):
                if isinstance(content := self._verified(batch, at), Signed):
                    yield from map(_Record, self._missed.before(content))
                yield _Record(content, (batch, at))

    def _store_all(self, records: Iterator[_Record]) -> None:
        while some := list(islice(records, _RECORDS_PER_TRANSACTION)):
            self._store(some)

    def _store(self, records: list[_Record]) -> None:
        """A record that cannot be stored is refused, and holds up no other."""
        refusals = [content for content, _ in records if isinstance(content, RefusedRecord)]
        try:
            with self._writing() as connection:
                signed = [content for content, _ in records if isinstance(content, Signed)]
                Intake(connection, self._archive, datetime.now(UTC)).take(signed)
        except _UNFIT as error:
            if len(records) > 1:
                for record in records:
                    self._store([record])
                return
            if not (place := records[0].place):
                log.exception("cannot store a document from the evidence store")
                return
            refusals = [
                _refusal(*place, f"it is signed, but cannot be stored ({type(error).__name__})")
            ]
            log.exception("cannot store offset %d of %s", refusals[0].log_offset, refusals[0].topic)
        for refusal in refusals:
            with self._writing() as connection:
                Intake(connection, self._archive, datetime.now(UTC)).refuse(refusal)

    def _verified(self, batch: Batch, at: int) -> Signed[Any] | RefusedRecord:
        if batch.values[at] == TOPIC_RESET:
            return _refusal(
                batch,
                at,
                "the envelopes topic was deleted and made anew, so its records up to each "
                "checkpoint's offset are skipped",
            )
        try:
            return self._archive.receive(batch.values[at], *KINDS)
        except BadEvidence as error:
            return _refusal(batch, at, str(error))

    def finish(self) -> None:
        """Each turn leaves nothing behind."""

    def close(self) -> None:
        self._reader.close()
        self._database.close()


def _refusal(batch: Batch, at: int, reason: str) -> RefusedRecord:
    key = (batch.keys[at] or b"").decode(errors="replace")
    return RefusedRecord(
        batch.topic,
        batch.partition,
        int(batch.offsets[at]),
        key if is_monitor_name(key) else "",
        reason,
    )
