"""The loop: verify each record, store it, commit."""

import time
from datetime import UTC, datetime
from typing import Any

from driftseal.broker import Batch, Log
from driftseal.contracts.documents import Manifest, PublishedPolicy, Tally, Verdict
from driftseal.contracts.errors import BadEvidence
from driftseal.contracts.names import is_monitor_name
from driftseal.evidence import Archive, Signed, verify
from driftseal.findings import overdue
from driftseal.findings.intake import Intake
from driftseal.findings.storage import Database

_POLL_SECONDS = 0.02
_WATCH_SECONDS = 1


class Findings:
    def __init__(self, log: Log, archive: Archive, database: Database) -> None:
        self._archive, self._database = archive, database
        self._watched_at = time.monotonic()
        self._reader = log.reader("findings", [log.topics.windows, log.topics.results])

    def turn(self) -> None:
        for batch in self._reader.poll(_POLL_SECONDS):
            for at in range(len(batch.values)):
                self._take(batch, at)
            self._reader.commit(batch.topic, batch.partition, batch.next_offset)
        if time.monotonic() - self._watched_at >= _WATCH_SECONDS:
            self._watched_at = time.monotonic()
            with self._database.writing() as connection:
                overdue.watch(connection, datetime.now(UTC))

    def _take(self, batch: Batch, at: int) -> None:
        with self._database.writing() as connection:
            intake = Intake(connection, self._archive, datetime.now(UTC))
            takers: dict[Any, Any] = {
                Manifest: intake.manifest,
                Verdict: intake.verdict,
                Tally: intake.tally,
                PublishedPolicy: intake.policy,
            }
            try:
                signed: Signed[Any] = verify(batch.values[at], self._archive.trust, *takers)
            except BadEvidence as error:
                key = (batch.keys[at] or b"").decode(errors="replace")
                claimed = key if is_monitor_name(key) else ""
                intake.refusal(batch.topic, batch.partition, int(batch.offsets[at]), claimed, str(error))
            else:
                takers[type(signed.document)](signed)

    def finish(self) -> None:
        """Each turn leaves nothing behind."""

    def close(self) -> None:
        self._reader.close()
        self._database.close()
