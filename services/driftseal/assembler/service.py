"""The loop: poll, hand each batch to its partition's worker, and do what is due."""

import logging
import time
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
_IDLE_TICK_SECONDS = TICK_INTERVAL / SECOND
_MID_RUN_TICK_SECONDS = 0.2  # sooner, because records wait for a tick to end their run
_TALLIED_ACCOUNTS_PER_SECOND = 500
_PARKED_SECONDS = 10
_FORWARDING_REPORT_SECONDS = 2

# The interval doubles, so that an assembler which is often killed still makes progress.
_FIRST_CHECKPOINT_SECONDS = 2
_CHECKPOINT_SECONDS = 60

# A spill costs some work for each monitor, so with more of them it waits for more rows.
_UNSAVED_BYTES = 64 * 2**20
_UNSAVED_BYTES_PER_MONITOR = 256 * 2**10
_MOST_UNSAVED_BYTES = 320 * 2**20


@dataclass
class _Assigned:
    """Wall time decides only when to write. What is written depends on the log alone."""

    worker: Worker
    active_at: float = field(default_factory=time.monotonic)
    tallied_at: float = 0
    checkpoint_seconds: float = _FIRST_CHECKPOINT_SECONDS
    saved_at: float = field(default_factory=time.monotonic)


class Assembler:
    """Seals the windows of the partitions that its consumer group gives it."""

    def __init__(self, log: Log, archive: Archive, signer: Signer) -> None:
        self._topics = log.topics
        self._archive = archive
        self._signer = signer
        self._assigned: dict[int, _Assigned] = {}
        # The partitions whose checkpoint does not verify, each with when it was last tried.
        self._parked: dict[int, float] = {}
        self._partitions = archive.partition_count()
        self._reported_at = time.monotonic()
        self._trust_edition = archive.trust.edition()
        self._writer = log.writer()
        self._reader = log.reader("assembler", [log.topics.envelopes], owner=self)

    def take(self, partition: int) -> int:
        """Starts on a partition, and returns the offset to read it from."""
        try:
            worker = Worker(partition, self._archive, self._signer, self._writer, self._topics)
        except BadEvidence as error:
            message = "partition %d is left unread, and its monitors will be overdue: %s"
            log.error(message, partition, error)
            self._parked[partition] = time.monotonic()
            return 0
        self._assigned[partition] = _Assigned(worker)
        return worker.saved_offset

    def drop(self, partition: int) -> None:
        self._assigned.pop(partition, None)
        self._parked.pop(partition, None)

    def turn(self) -> None:
        """One round of the loop. After an `Unavailable`, close it and start another."""
        self._archive.trust.require_edition(self._trust_edition)
        for batch in self._reader.poll(_POLL_SECONDS):
            assigned = self._assigned.get(batch.partition)
            if assigned:
                assigned.worker.consume(batch)
                assigned.active_at = time.monotonic()
        self._retry_parked(time.monotonic())
        for assigned in self._assigned.values():
            self._do_what_is_due(assigned, time.monotonic())
        self._writer.flush()
        if time.monotonic() - self._reported_at >= _FORWARDING_REPORT_SECONDS:
            self._report_forwarding()
        self._limit_memory()

    def _do_what_is_due(self, assigned: _Assigned, moment: float) -> None:
        worker = assigned.worker
        tick_seconds = _MID_RUN_TICK_SECONDS if worker.mid_run else _IDLE_TICK_SECONDS
        if moment - assigned.active_at >= tick_seconds:
            worker.tick()
            assigned.active_at = moment
        tally_seconds = max(1, len(worker.untallied) / _TALLIED_ACCOUNTS_PER_SECOND)
        if worker.untallied and moment - assigned.tallied_at >= tally_seconds:
            worker.tally()
            assigned.tallied_at = moment
        if moment - assigned.saved_at >= assigned.checkpoint_seconds:
            assigned.checkpoint_seconds = min(2 * assigned.checkpoint_seconds, _CHECKPOINT_SECONDS)
            if worker.is_idle:
                self._commit(assigned)
            else:
                self._checkpoint(assigned)

    def _retry_parked(self, moment: float) -> None:
        """Restarts the service once a parked partition's checkpoint can be read."""
        for partition, tried_at in self._parked.items():
            if moment - tried_at < _PARKED_SECONDS:
                continue
            self._parked[partition] = moment
            try:
                Checkpoints(self._archive, self._signer, partition).load()
            except BadEvidence:
                continue
            self.finish()
            raise Superseded(f"partition {partition} can be read again")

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
        for home in range(self._partitions):
            other_partitions = read_until.keys() - {home}
            if not other_partitions:
                continue
            own = [name for name in forwarded if home_partition(name, self._partitions) == home]
            record = FORWARDING.encode(report | {"monitors": own})
            self._writer.send(self._topics.envelopes, None, [record], home)
        self._writer.flush()

    def _limit_memory(self) -> None:
        """Spills the partitions that hold most, until the rest fit."""
        everyone = self._assigned.values()
        monitors = sum(each.worker.monitor_count for each in everyone)
        limit = min(_UNSAVED_BYTES + _UNSAVED_BYTES_PER_MONITOR * monitors, _MOST_UNSAVED_BYTES)
        while sum(each.worker.unsaved_bytes for each in everyone) > limit:
            fullest = max(everyone, key=lambda each: each.worker.unsaved_bytes)
            self._checkpoint(fullest)

    def _checkpoint(self, assigned: _Assigned) -> None:
        assigned.worker.checkpoint()
        self._commit(assigned)

    def _commit(self, assigned: _Assigned) -> None:
        """Only for lag monitoring and retention: a restart trusts the checkpoint."""
        worker = assigned.worker
        assigned.saved_at = time.monotonic()
        self._reader.commit(self._topics.envelopes, worker.partition, worker.next_offset)

    def finish(self) -> None:
        """Saves every partition before a planned stop. Never call it after a failure."""
        for assigned in self._assigned.values():
            self._checkpoint(assigned)

    def close(self) -> None:
        self._reader.close()
