"""The loop: verify each record, store them, commit."""

import time
from datetime import UTC, datetime, timedelta
from typing import Any

from driftseal.broker import Batch, Log
from driftseal.contracts.errors import BadEvidence, Unavailable
from driftseal.contracts.names import is_monitor_name
from driftseal.contracts.time import SECOND, now
from driftseal.evidence import Archive, Signed
from driftseal.findings.intake.records import KINDS, Intake, Refusal
from driftseal.findings.intake.watch import beat, watch
from driftseal.findings.storage import Database

_GROUP = "findings"
_LONGEST_CATCHING_UP = 120 * SECOND
_POLL_SECONDS = 0.02
_WATCH_SECONDS = 1
_RECORDS_PER_TRANSACTION = 200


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
            records = [self._verified(*place) for place in places[start : start + _RECORDS_PER_TRANSACTION]]
            with self._database.writing() as connection:
                Intake(connection, self._archive, datetime.now(UTC)).take([r for r in records if isinstance(r, Signed)])
            for refusal in (record for record in records if isinstance(record, Refusal)):
                with self._database.writing() as connection:
                    Intake(connection, self._archive, datetime.now(UTC)).refuse(refusal)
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

    def _verified(self, batch: Batch, at: int) -> Signed[Any] | Refusal:
        try:
            return self._archive.receive(batch.values[at], *KINDS)
        except BadEvidence as error:
            key = (batch.keys[at] or b"").decode(errors="replace")
            return Refusal(
                batch.topic, batch.partition, int(batch.offsets[at]), key if is_monitor_name(key) else "", str(error)
            )

    def finish(self) -> None:
        """Each turn leaves nothing behind."""

    def close(self) -> None:
        self._reader.close()
        self._database.close()
