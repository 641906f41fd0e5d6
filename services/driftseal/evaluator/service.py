"""The loop: verify, evaluate off the poll loop, sign, store, publish, commit."""

import logging
from concurrent.futures import ThreadPoolExecutor, wait

from driftseal.broker import Batch, Log
from driftseal.contracts.documents import Manifest, Verdict
from driftseal.contracts.errors import BadEvidence
from driftseal.evaluator.evaluation import Evaluation, failed_verdict
from driftseal.evidence import Archive, Signed, Signer, paths, sign, verify

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.02
_HOLD_SECONDS = 5


class Evaluator:
    def __init__(self, log: Log, archive: Archive, signer: Signer) -> None:
        self._topics, self._archive, self._signer = log.topics, archive, signer
        self._evaluation = Evaluation(archive)
        self._thread = ThreadPoolExecutor(1, "evaluation")
        self._writer = log.writer()
        self._reader = log.reader("evaluator", [log.topics.windows])

    def turn(self) -> None:
        for batch in self._reader.poll(_POLL_SECONDS):
            work = self._thread.submit(self._publish, batch)
            while not wait([work], _HOLD_SECONDS).done:
                self._reader.hold()
            work.result()
            self._reader.commit(batch.topic, batch.partition, batch.next_offset)

    def _publish(self, batch: Batch) -> None:
        for offset, value in zip(batch.offsets.tolist(), batch.values, strict=True):
            try:
                manifest = verify(value, self._archive.trust, Manifest)
            except BadEvidence as error:  # the findings service reads this record too, and opens the case
                log.error("%s, partition %d, offset %d: %s", batch.topic, batch.partition, offset, error)
            else:
                self._writer.send(self._topics.results, manifest.document.window.monitor, [self._verdict(manifest)])
        self._writer.flush()

    def _verdict(self, manifest: Signed[Manifest]) -> bytes:
        """A verdict that a rival or an earlier run stored is verified and published again."""
        path, store = paths.verdict(manifest.document.window.monitor, manifest.document.sequence), self._archive.store
        if (stored := store.read(path)) is None:
            mine = sign(self._evaluation.verdict(manifest), self._signer).data
            if store.create(path, mine):
                return mine
            stored = store.read(path) or b""
        try:
            if verify(stored, self._archive.trust, Verdict).document.manifest != manifest.digest:
                raise BadEvidence("the verdict is for another manifest")
        except BadEvidence as error:
            return sign(failed_verdict(manifest, f"{path}: {error}"), self._signer).data
        return stored

    def finish(self) -> None:
        """Each turn leaves nothing behind."""

    def close(self) -> None:
        self._thread.shutdown()
        self._reader.close()
