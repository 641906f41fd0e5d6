"""The loop: verify, evaluate off the poll loop, sign, store, publish, commit."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

from driftseal.checks.reasons import EvaluatorDied, EvidenceUnusable, FigureNotWritable
from driftseal.contracts.errors import BadEvidence
from driftseal.evaluator.attempts import MOST_ATTEMPTS, attempt
from driftseal.evaluator.evaluation import Evaluation, failed_verdict
from driftseal.infra.broker import Batch, Log
from driftseal.infra.evidence import Archive, Signed, Signer, paths, sign, verify
from driftseal.infra.evidence.archive import as_record
from driftseal.infra.evidence.documents import Manifest, Verdict
from driftseal.infra.evidence.signing import UNWRITABLE

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.02
_HOLD_SECONDS = 5
_WINDOWS_PER_POLL = 100  # few, so that a worker which joins during a backlog soon gets its share


class Evaluator:
    """Judges the windows of the partitions that its consumer group gives it."""

    def __init__(self, log: Log, archive: Archive, signer: Signer) -> None:
        self._topics = log.topics
        self._archive = archive
        self._signer = signer
        self._evaluation = Evaluation(archive)
        self._trust_edition = archive.trust.edition()
        self._survived: set[int] = set()  # partitions in which this process has judged a window
        self._judged: dict[str, int] = {}  # each monitor's last sequence
        self._thread = ThreadPoolExecutor(1, "evaluation")
        self._writer = log.writer()
        self._reader = log.reader("evaluator", [log.topics.windows])

    def turn(self) -> None:
        """One round of the loop. After an `Unavailable`, close it and start another."""
        self._archive.trust.require_edition(self._trust_edition)
        for batch in self._reader.poll(_POLL_SECONDS, _WINDOWS_PER_POLL):
            work = self._thread.submit(self._process, batch)
            while not wait([work], _HOLD_SECONDS).done:
                self._reader.hold()
            work.result()
            self._reader.commit(batch.topic, batch.partition, batch.next_offset)

    def _process(self, batch: Batch) -> None:
        for offset, value in zip(batch.offsets.tolist(), batch.values, strict=True):
            try:
                manifest = verify(value, self._archive.trust, Manifest)
            except BadEvidence as error:
                # The findings service reads this record too, and opens the case.
                message = "%s, partition %d, offset %d: %s"
                log.error(message, batch.topic, batch.partition, offset, error)
                continue
            monitor = manifest.document.window.monitor
            for missed in list(self._missed_before(manifest.document)):
                # The findings service may have missed it too.
                self._writer.send(self._topics.windows, monitor, [missed.data])
                self._publish_verdict(missed, batch.partition)
            self._publish_verdict(manifest, batch.partition)
            self._judged[monitor] = manifest.document.sequence
        self._writer.flush()

    def _missed_before(self, manifest: Manifest) -> Iterator[Signed[Manifest]]:
        """The earlier windows that have no verdict, because retention took their records unread."""
        monitor = manifest.window.monitor
        last_judged = self._judged.get(monitor, -1)
        first_missed = manifest.sequence
        for sequence in reversed(range(last_judged + 1, manifest.sequence)):
            if self._archive.store.read(paths.verdict(monitor, sequence)) is not None:
                break
            first_missed = sequence
        for sequence in range(first_missed, manifest.sequence):
            with suppress(BadEvidence):
                yield self._archive.manifest(monitor, sequence)

    def _publish_verdict(self, manifest: Signed[Manifest], partition: int) -> None:
        """A verdict that a rival or an earlier run stored is verified and published again."""
        try:
            verdict = self._archive.verdict(manifest) or self._judge(manifest, partition)
            self._evaluation.remember(verdict)
            record = as_record(verdict)
        except BadEvidence as error:
            failed = failed_verdict(manifest, EvidenceUnusable(error=str(error)))
            record = sign(failed, self._signer).data
        self._writer.send(self._topics.results, manifest.document.window.monitor, [record])

    def _judge(self, manifest: Signed[Manifest], partition: int) -> Signed[Verdict]:
        if partition in self._survived:
            return self._store_verdict(manifest, self._evaluation.verdict(manifest))
        # If a window killed the last evaluator, it is its partition's first without a verdict.
        with attempt(self._archive.store, manifest.document) as is_allowed:
            if is_allowed:
                verdict = self._evaluation.verdict(manifest)
            else:
                verdict = failed_verdict(manifest, EvaluatorDied(attempts=MOST_ATTEMPTS))
            signed = self._store_verdict(manifest, verdict)
        self._survived.add(partition)
        return signed

    def _store_verdict(self, manifest: Signed[Manifest], verdict: Verdict) -> Signed[Verdict]:
        """Returns the verdict that stands, which is a rival's if that was stored first."""
        # This key may have been revoked during a long backlog.
        self._archive.trust.require_edition(self._trust_edition)
        try:
            signed = sign(verdict, self._signer)
        except UNWRITABLE:
            signed = sign(failed_verdict(manifest, FigureNotWritable()), self._signer)
        path = paths.verdict(verdict.window.monitor, verdict.sequence)
        if self._archive.store.create(path, signed.data):
            return signed
        return self._archive.verdict(manifest) or signed

    def finish(self) -> None:
        """Each turn leaves nothing behind."""

    def close(self) -> None:
        self._thread.shutdown()
        self._reader.close()
