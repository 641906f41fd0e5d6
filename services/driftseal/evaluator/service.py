"""The loop: verify, evaluate off the poll loop, sign, store, publish, commit."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import nullcontext, suppress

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
    def __init__(self, log: Log, archive: Archive, signer: Signer) -> None:
        self._topics, self._archive, self._signer = log.topics, archive, signer
        self._evaluation = Evaluation(archive)
        self._trusted = archive.trust.edition()
        self._survived: set[int] = set()  # partitions in which this process has judged a window
        self._judged: dict[str, int] = {}  # each monitor's last sequence
        self._thread = ThreadPoolExecutor(1, "evaluation")
        self._writer = log.writer()
        self._reader = log.reader("evaluator", [log.topics.windows])

    def turn(self) -> None:
        self._archive.trust.require_edition(self._trusted)
        for batch in self._reader.poll(_POLL_SECONDS, _WINDOWS_PER_POLL):
            work = self._thread.submit(self._publish, batch)
            while not wait([work], _HOLD_SECONDS).done:
                self._reader.hold()
            work.result()
            self._reader.commit(batch.topic, batch.partition, batch.next_offset)

    def _publish(self, batch: Batch) -> None:
        for offset, value in zip(batch.offsets.tolist(), batch.values, strict=True):
            try:
                manifest = verify(value, self._archive.trust, Manifest)
            except (
                BadEvidence
            ) as error:  # the findings service reads this record too, and opens the case
                log.error(
                    "%s, partition %d, offset %d: %s", batch.topic, batch.partition, offset, error
                )
            else:
                monitor = manifest.document.window.monitor
                for each in (*self._missed_before(manifest.document), manifest):
                    if each is not manifest:  # the findings service may have missed it too
                        self._writer.send(self._topics.windows, monitor, [each.data])
                    self._writer.send(
                        self._topics.results, monitor, [self._verdict(each, batch.partition)]
                    )
                self._judged[monitor] = manifest.document.sequence
        self._writer.flush()

    def _missed_before(self, manifest: Manifest) -> Iterator[Signed[Manifest]]:
        """The windows before this one that have no verdict, because retention took their records unread."""
        monitor, first = manifest.window.monitor, manifest.sequence
        known = self._judged.get(monitor, -1)
        while (
            first - 1 > known
            and self._archive.store.read(paths.verdict(monitor, first - 1)) is None
        ):
            first -= 1
        for sequence in range(first, manifest.sequence):
            with suppress(BadEvidence):
                yield self._archive.manifest(monitor, sequence)

    def _verdict(self, manifest: Signed[Manifest], partition: int) -> bytes:
        """A verdict that a rival or an earlier run stored is verified and published again."""
        try:
            return as_record(self._archive.verdict(manifest) or self._judge(manifest, partition))
        except BadEvidence as error:
            return sign(
                failed_verdict(manifest, EvidenceUnusable(error=str(error))), self._signer
            ).data

    def _judge(self, manifest: Signed[Manifest], partition: int) -> Signed[Verdict]:
        # A window that killed the last evaluator is the first without a verdict in its partition.
        suspect, store, document = (
            partition not in self._survived,
            self._archive.store,
            manifest.document,
        )
        with attempt(store, document) if suspect else nullcontext(True) as allowed:
            fatal = EvaluatorDied(attempts=MOST_ATTEMPTS)
            verdict = (
                self._evaluation.verdict(manifest) if allowed else failed_verdict(manifest, fatal)
            )
            self._archive.trust.require_edition(
                self._trusted
            )  # a backlog can outlast a rotation and a revocation
            try:
                mine = sign(verdict, self._signer)
            except UNWRITABLE:
                mine = sign(failed_verdict(manifest, FigureNotWritable()), self._signer)
            created = store.create(
                paths.verdict(document.window.monitor, document.sequence), mine.data
            )
        self._survived.add(partition)
        return mine if created else self._archive.verdict(manifest) or mine

    def finish(self) -> None:
        """Each turn leaves nothing behind."""

    def close(self) -> None:
        self._thread.shutdown()
        self._reader.close()
