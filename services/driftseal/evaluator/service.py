"""The loop: poll and verify manifests, have threads judge them, publish, commit."""

import logging
import time

from driftseal.contracts.errors import BadEvidence, Unavailable
from driftseal.evaluator.attempts import MustBeAlone
from driftseal.evaluator.backlog import WindowBacklog, WindowRun
from driftseal.evaluator.judge import Judge, WindowsMissed
from driftseal.evaluator.lanes import Lanes, Records
from driftseal.evaluator.turns import Turns
from driftseal.evaluator.watch import Watch
from driftseal.infra.broker import Batch, Log
from driftseal.infra.evidence import Archive, Signer, verify
from driftseal.infra.evidence.documents import Manifest

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.02
_WAIT_SECONDS = 0.05
_HOLD_SECONDS = 5
_WINDOWS_PER_POLL = 100
_MOST_HELD = 10_000  # manifests


class Evaluator:
    """Judges the windows of the partitions that its consumer group gives it.

    An offset is committed once the log has the verdicts on all windows before it. After a crash
    the rest are read again, and those verdicts that the store has are only published again.
    """

    def __init__(self, log: Log, archive: Archive, signer: Signer) -> None:
        turns = Turns()
        self._topics = log.topics
        self._trust = archive.trust
        self._watch = Watch()
        self._judge = Judge(archive, signer, turns, self._watch)
        self._lanes = Lanes(self._judge, turns, self._watch)
        self._backlog = WindowBacklog()
        self._writer = log.writer()
        self._reader = log.reader("evaluator", [log.topics.windows])
        self._heard_at = time.monotonic()  # when the group last heard from the reader

    def turn(self) -> None:
        """One round of the loop. After an `Unavailable`, close it and start another."""
        self._judge.require_same_trust()
        self._poll()
        if self._lanes.is_open:
            for run in self._backlog.next_runs():
                self._lanes.start(run)
        self._collect()
        if self._backlog.setbacks and self._lanes.is_idle:
            time.sleep(_POLL_SECONDS)  # neither the poll nor the lanes have waited

    def seen_at(self) -> float:
        """The loop goes on turning while a window's thread is stuck."""
        return self._watch.seen_at()

    def finish(self) -> None:
        """The next reader judges the rest."""
        self._lanes.wind_down()
        while not self._lanes.is_idle:
            self._collect()

    def close(self) -> None:
        self._watch.stop()
        self._reader.close()
        self._lanes.close()
        self._judge.close()

    def _poll(self) -> None:
        if self._lanes.has_room and len(self._backlog) < _MOST_HELD:
            seconds = 0 if self._backlog else _POLL_SECONDS
            for batch in self._reader.poll(seconds, _WINDOWS_PER_POLL):
                self._take(batch)
        elif time.monotonic() - self._heard_at > _HOLD_SECONDS:
            self._reader.hold()
        else:
            return
        self._heard_at = time.monotonic()
        self._backlog.keep_only(self._reader.assigned())

    def _take(self, batch: Batch) -> None:
        for offset, value in zip(batch.offsets.tolist(), batch.values, strict=True):
            manifest = None
            try:
                manifest = verify(value, self._trust, Manifest)
            except BadEvidence as error:
                # The findings service reads this record too, and opens the case.
                message = "%s, partition %d, offset %d: %s"
                log.error(message, batch.topic, batch.partition, offset, error)
            self._backlog.add(batch.partition, offset, manifest)

    def _collect(self) -> None:
        ended = list(self._lanes.ended(_WAIT_SECONDS))
        published = [run for run, records in ended if self._send(run, records)]
        if ended:
            self._writer.flush()
        for run in published:
            self._backlog.finish(run)
        for partition, offset in self._backlog.commits():
            self._reader.commit(self._topics.windows, partition, offset)

    def _send(self, run: WindowRun, records: Records) -> bool:
        """False if the run must be made again."""
        try:
            verdicts = records.result()
        except MustBeAlone:
            self._lanes.start_alone(run)
        except WindowsMissed as missed:
            # The findings service may have missed them too.
            manifests = [manifest.data for manifest in missed.manifests]
            self._writer.send(self._topics.windows, run.monitor, manifests)
            self._backlog.add_missed(run, missed.manifests)
        except Unavailable as error:
            self._backlog.postpone(run)
            if self._backlog.setbacks.are_general:
                raise
            log.error("%s: %s; its windows wait, and will be tried again", run.monitor, error)
        else:
            self._writer.send(self._topics.results, run.monitor, verdicts)
            return True
        return False
