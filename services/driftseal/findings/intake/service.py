"""The loop: verify each record, store them, commit."""

import logging
import time
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import exc

from driftseal.broker import Batch, Log
from driftseal.contracts.errors import BadEvidence, Unavailable
from driftseal.contracts.names import is_monitor_name
from driftseal.contracts.time import SECOND, now
from driftseal.evidence import Archive, Signed
from driftseal.findings.intake.records import KINDS, Intake, Refusal
from driftseal.findings.intake.watch import beat, watch
from driftseal.findings.storage import Database

log = logging.getLogger(__name__)

_GROUP = "findings"
_LONGEST_CATCHING_UP = 120 * SECOND
_POLL_SECONDS = 0.02
_WATCH_SECONDS = 1
_RECORDS_PER_TRANSACTION = 200
# These come from what a record holds, so trying again would never help.
_UNFIT = exc.DataError, exc.IntegrityError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError


class Findings:
    def __init__(
        self, log: Log, archive: Archive, database: Database, heartbeat: timedelta = timedelta(minutes=5)
    ) -> None:
        self._archive, self._database, self._heartbeat = archive, database, heartbeat
        self._log, self._topics = log, [log.topics.windows, log.topics.results]
        self._watched_at, self._started, self._caught_up = time.monotonic(), now(), False
        self._reader = log.reader(_GROUP, self._topics)

    def turn(self) -> None:
        batches = self._reader.poll(_POLL_SECONDS)
        places = [(batch, at) for batch in batches for at in range(len(batch.values))]
        for start in range(0, len(places), _RECORDS_PER_TRANSACTION):
            self._store(places[start : start + _RECORDS_PER_TRANSACTION])
        for batch in batches:
            self._reader.commit(batch.topic, batch.partition, batch.next_offset)
        self._caught_up |= bool(batches) and all(batch.times[-1] > self._started for batch in batches)
        if time.monotonic() - self._watched_at >= _WATCH_SECONDS:
            self._watched_at = time.monotonic()
            if self._has_caught_up():
                watch(self._database, self._archive, datetime.now(UTC))
            with self._database.writing() as connection:
                beat(connection, datetime.now(UTC), self._heartbeat)

    def _has_caught_up(self) -> bool:
        """After a restart, results that wait in the log are not overdue."""
        if not self._caught_up:
            try:
                idle = not self._log.progress(_GROUP, self._topics).lag
            except Unavailable:
                idle = True
            self._caught_up = idle or now() - self._started > _LONGEST_CATCHING_UP
        return self._caught_up

    def _store(self, places: list[tuple[Batch, int]]) -> None:
        """A record that cannot be stored is refused, and holds up no other."""
        records = [self._verified(*place) for place in places]
        refusals = [record for record in records if isinstance(record, Refusal)]
        try:
            with self._database.writing() as connection:
                Intake(connection, self._archive, datetime.now(UTC)).take([r for r in records if isinstance(r, Signed)])
        except _UNFIT as error:
            if len(places) > 1:
                for place in places:
                    self._store([place])
                return
            refusals = [_refusal(*places[0], f"it is signed, but cannot be stored ({type(error).__name__})")]
            log.exception("cannot store offset %d of %s", refusals[0].log_offset, refusals[0].topic)
        for refusal in refusals:
            with self._database.writing() as connection:
                Intake(connection, self._archive, datetime.now(UTC)).refuse(refusal)

    def _verified(self, batch: Batch, at: int) -> Signed[Any] | Refusal:
        try:
            return self._archive.receive(batch.values[at], *KINDS)
        except BadEvidence as error:
            return _refusal(batch, at, str(error))

    def finish(self) -> None:
        """Each turn leaves nothing behind."""

    def close(self) -> None:
        self._reader.close()
        self._database.close()


def _refusal(batch: Batch, at: int, reason: str) -> Refusal:
    key = (batch.keys[at] or b"").decode(errors="replace")
    return Refusal(batch.topic, batch.partition, int(batch.offsets[at]), key if is_monitor_name(key) else "", reason)
