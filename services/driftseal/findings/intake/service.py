"""The intake loop: verify each record, store them, and then commit their offsets."""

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
from driftseal.findings.intake.backfill import Backfill
from driftseal.findings.intake.records import KINDS, Intake, RefusedRecord
from driftseal.findings.intake.watch import beat, watch
from driftseal.findings.trends.catch_up import CatchUp
from driftseal.infra.broker import Batch, Log
from driftseal.infra.database import Database
from driftseal.infra.database.restores import HighWaterMark
from driftseal.infra.evidence import Archive, Signed

log = logging.getLogger(__name__)

_GROUP = "findings"
_LONGEST_CATCHING_UP = 120 * SECOND
_POLL_SECONDS = 0.02
_WATCH_SECONDS = 1
_SWEEP_SECONDS = 0.05
_RECORDS_PER_TRANSACTION = 200
# These come from what a record holds, so trying again would never help.
_RECORD_ERRORS = (
    exc.DataError,
    exc.IntegrityError,
    ArithmeticError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
)


_TOPIC_RESET_REASON = (
    "the envelopes topic was deleted and made anew, so its records up to each "
    "checkpoint's offset are skipped"
)


class _Record(NamedTuple):
    content: Signed[Any] | RefusedRecord
    place: tuple[Batch, int] | None = None  # its batch and index. None if it is from the store.


class IntakeService:
    """The service that reads the windows and results topics into the database."""

    def __init__(
        self,
        log: Log,
        archive: Archive,
        database: Database,
        heartbeat: timedelta = timedelta(minutes=5),
        high_water: HighWaterMark | None = None,
    ) -> None:
        """Give every rebuilt service the same `high_water`: a restore makes the service fail."""
        self._log = log
        self._archive = archive
        self._database = database
        self._heartbeat = heartbeat
        self._topics = [log.topics.windows, log.topics.results]
        self._watched_at = time.monotonic()
        self._started = now()
        self._caught_up = False
        self._backfill = Backfill(archive, database)
        self._catch_up = CatchUp(archive, database)
        self._high_water = high_water or HighWaterMark()
        self._knows_commits = False
        self._reader = log.reader(_GROUP, self._topics)

    def turn(self) -> None:
        if not self._knows_commits:
            self._learn_commits()
        batches = self._reader.poll(_POLL_SECONDS)
        if batches:
            self._store_all(self._records(batches))
            self._commit(batches)
            if all(batch.times[-1] > self._started for batch in batches):
                self._caught_up = True
        if time.monotonic() - self._watched_at >= _WATCH_SECONDS:
            self._watched_at = time.monotonic()
            self._do_periodic_work()

    def _commit(self, batches: list[Batch]) -> None:
        reached = {(batch.topic, batch.partition): batch.next_offset for batch in batches}
        with self._writing() as connection:
            self._high_water.advance(connection, reached)
        self._remember_high_water()
        for batch in batches:
            self._reader.commit(batch.topic, batch.partition, batch.next_offset)

    def _do_periodic_work(self) -> None:
        with self._writing() as connection:
            beat(connection, datetime.now(UTC), self._heartbeat)
        self._store_all(map(_Record, self._backfill.sweep(_SWEEP_SECONDS)))
        self._catch_up.step(_SWEEP_SECONDS)
        if self._has_caught_up() and not self._backfill.is_refilling:
            watch(self._database, self._archive, datetime.now(UTC))
        self._remember_high_water()

    @contextmanager
    def _writing(self) -> Iterator[Connection]:
        """A transaction that first looks for a restore, so that no case gets a forgotten id."""
        with self._database.writing() as connection:
            if self._high_water.notice_restore(connection, datetime.now(UTC)):
                log.warning("the database is behind the log, as after a restore: refilling it")
                self._backfill.refill()
            yield connection

    def _learn_commits(self) -> None:
        try:
            commits = self._log.progress(_GROUP, self._topics).commits
        except Unavailable:
            return  # overdue results must be reported even while the log is down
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
        """The batches' records, each after any that were missed before it."""
        for batch in batches:
            for index in range(len(batch.values)):
                content = self._verified(batch, index)
                if isinstance(content, Signed):
                    yield from map(_Record, self._backfill.before(content))
                yield _Record(content, (batch, index))

    def _store_all(self, records: Iterator[_Record]) -> None:
        while True:
            chunk = list(islice(records, _RECORDS_PER_TRANSACTION))
            if not chunk:
                return
            self._store(chunk)

    def _store(self, records: list[_Record]) -> None:
        """A record that cannot be stored is refused, and holds up no other."""
        signed = [content for content, _ in records if isinstance(content, Signed)]
        refusals = [content for content, _ in records if isinstance(content, RefusedRecord)]
        try:
            with self._writing() as connection:
                Intake(connection, self._archive, datetime.now(UTC)).take(signed)
        except _RECORD_ERRORS as error:
            if len(records) == 1:
                self._give_up(records[0], error)
            else:
                for record in records:
                    self._store([record])
        else:
            for refusal in refusals:
                self._refuse(refusal)

    def _give_up(self, record: _Record, error: Exception) -> None:
        if record.place is None:
            log.exception("cannot store a document from the evidence store")
            return
        batch, index = record.place
        reason = f"it is signed, but cannot be stored ({type(error).__name__})"
        refusal = _refusal(batch, index, reason)
        log.exception("cannot store offset %d of %s", refusal.log_offset, refusal.topic)
        self._refuse(refusal)

    def _refuse(self, refusal: RefusedRecord) -> None:
        with self._writing() as connection:
            Intake(connection, self._archive, datetime.now(UTC)).refuse(refusal)

    def _verified(self, batch: Batch, index: int) -> Signed[Any] | RefusedRecord:
        value = batch.values[index]
        if value == TOPIC_RESET:
            return _refusal(batch, index, _TOPIC_RESET_REASON)
        try:
            return self._archive.receive(value, *KINDS)
        except BadEvidence as error:
            return _refusal(batch, index, str(error))

    def finish(self) -> None:
        """Nothing is buffered between turns."""

    def close(self) -> None:
        self._reader.close()
        self._database.close()


def _refusal(batch: Batch, index: int, reason: str) -> RefusedRecord:
    key = (batch.keys[index] or b"").decode(errors="replace")
    monitor = key if is_monitor_name(key) else ""
    return RefusedRecord(batch.topic, batch.partition, int(batch.offsets[index]), monitor, reason)
