"""The loop: poll, hand each batch to its partition's worker, and do what is due."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field

from driftseal.assembler.checkpoints import Checkpoints, Superseded
from driftseal.assembler.machine import TICK_INTERVAL
from driftseal.assembler.worker import Worker
from driftseal.contracts.avro import FORWARDING
from driftseal.contracts.errors import BadEvidence
from driftseal.contracts.time import SECOND, now
from driftseal.infra.broker import Log, home_partition
from driftseal.infra.evidence import Archive, Signer

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.05
_MID_RUN_TICK_SECONDS = 0.2  # records wait for their run to end, so a pause after some is cut short
_TALLIED_ACCOUNTS_PER_SECOND = 500
# The first comes soon and the intervals double, so that an assembler which is often killed still makes progress.
_FIRST_CHECKPOINT_SECONDS, _CHECKPOINT_SECONDS = 2, 60
_PARKED_SECONDS = 10
_FORWARDING_REPORT_SECONDS = 2
# A spill costs some work for each monitor, so with more of them it waits for more rows.
_UNSAVED_BYTES, _UNSAVED_BYTES_PER_MONITOR, _MOST_UNSAVED_BYTES = (
    64 * 2**20,
    256 * 2**10,
    320 * 2**20,
)


@dataclass
class _Assigned:
    """Wall time decides only when to write. What is written depends on the log alone."""

    worker: Worker
    active_at: float = field(default_factory=time.monotonic)
    tallied_at: float = 0
    checkpoint_seconds: float = _FIRST_CHECKPOINT_SECONDS
    saved_at: float = field(default_factory=time.monotonic)


class Assembler:
    def __init__(self, log: Log, archive: Archive, signer: Signer) -> None:
        self._topics, self._archive, self._signer = log.topics, archive, signer
        self._assigned: dict[int, _Assigned] = {}
        self._parked: dict[
            int, float
        ] = {}  # partitions whose checkpoint does not verify, and when it was last tried
        self._homes = range(archive.partition_count())
        self._reported_at = time.monotonic()
        self._trusted = archive.trust.edition()
        self._writer = log.writer()
        self._reader = log.reader("assembler", [log.topics.envelopes], owner=self)

    def take(self, partition: int) -> int:
        try:
            worker = Worker(partition, self._archive, self._signer, self._writer, self._topics)
        except BadEvidence as error:
            log.error(
                "partition %d is left unread, and its monitors will be overdue: %s",
                partition,
                error,
            )
            self._parked[partition] = time.monotonic()
            return 0
        self._assigned[partition] = _Assigned(worker)
        return worker.saved_offset

    def drop(self, partition: int) -> None:
        self._assigned.pop(partition, None)
        self._parked.pop(partition, None)

    def turn(self) -> None:
        self._archive.trust.require_edition(self._trusted)
        for batch in self._reader.poll(_POLL_SECONDS):
            if assigned := self._assigned.get(batch.partition):
                assigned.worker.consume(batch)
                assigned.active_at = time.monotonic()
        self._retry_parked(time.monotonic())
        for assigned in self._assigned.values():
            self._do_what_is_due(assigned, time.monotonic())
        self._writer.flush()
        if time.monotonic() - self._reported_at >= _FORWARDING_REPORT_SECONDS:
            self._report_forwarding()
        workers = [assigned.worker for assigned in self._assigned.values()]
        room = _UNSAVED_BYTES + _UNSAVED_BYTES_PER_MONITOR * sum(
            worker.monitor_count for worker in workers
        )
        while sum(worker.unsaved_bytes for worker in workers) > min(room, _MOST_UNSAVED_BYTES):
            self._checkpoint(
                max(self._assigned.values(), key=lambda assigned: assigned.worker.unsaved_bytes)
            )

    def _report_forwarding(self) -> None:
        """Tells each home partition how far the others have been read, and so forwarded."""
        self._reported_at = time.monotonic()
        read_until = dict.fromkeys(self._parked, now())  # nobody is to wait for these
        forwarded: set[str] = set()
        for partition, assigned in self._assigned.items():
            read_until[partition] = assigned.worker.read_until
            forwarded |= assigned.worker.forwarded
            assigned.worker.forwarded.clear()
        report = {"partitions": list(read_until), "read_until": list(read_until.values())}
        for home in self._homes:
            if read_until.keys() - {home}:
                own = [name for name in forwarded if home_partition(name, len(self._homes)) == home]
                record = FORWARDING.encode(report | {"monitors": own})
                self._writer.send(self._topics.envelopes, None, [record], home)
        self._writer.flush()

    def _retry_parked(self, now: float) -> None:
        for partition in [
            partition
            for partition, tried_at in self._parked.items()
            if now - tried_at >= _PARKED_SECONDS
        ]:
            self._parked[partition] = now
            with suppress(BadEvidence):
                Checkpoints(self._archive, self._signer, partition).load()
                self.finish()
                raise Superseded(f"partition {partition} can be read again")

    def _do_what_is_due(self, assigned: _Assigned, now: float) -> None:
        worker = assigned.worker
        if now - assigned.active_at >= (
            _MID_RUN_TICK_SECONDS if worker.mid_run else TICK_INTERVAL / SECOND
        ):
            worker.tick()
            assigned.active_at = now
        if worker.untallied and now - assigned.tallied_at >= max(
            1, len(worker.untallied) / _TALLIED_ACCOUNTS_PER_SECOND
        ):
            worker.tally()
            assigned.tallied_at = now
        if now - assigned.saved_at >= assigned.checkpoint_seconds:
            assigned.checkpoint_seconds = min(2 * assigned.checkpoint_seconds, _CHECKPOINT_SECONDS)
            self._checkpoint(assigned)

    def _checkpoint(self, assigned: _Assigned) -> None:
        assigned.worker.checkpoint()
        assigned.saved_at = time.monotonic()
        # Only for lag monitoring and retention: a restart trusts the checkpoint.
        self._reader.commit(
            self._topics.envelopes, assigned.worker.partition, assigned.worker.saved_offset
        )

    def finish(self) -> None:
        """Before a planned stop. After a failure the state in memory is not to be saved."""
        for assigned in self._assigned.values():
            self._checkpoint(assigned)

    def close(self) -> None:
        self._reader.close()
