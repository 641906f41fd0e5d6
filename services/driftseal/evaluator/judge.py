"""Evaluates a run of one monitor's windows, and signs and stores each verdict."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from driftseal.checks.reasons import EvaluatorDied, EvidenceUnusable, FigureNotWritable
from driftseal.contracts.errors import BadEvidence
from driftseal.evaluator.attempts import MOST_ATTEMPTS, attempt
from driftseal.evaluator.baselines import Baselines
from driftseal.evaluator.evaluation import Evaluation, failed_verdict
from driftseal.evaluator.turns import StoreInTurns, Turns
from driftseal.evaluator.watch import Watch
from driftseal.infra.evidence import Archive, Signed, Signer, paths, sign
from driftseal.infra.evidence.archive import as_record
from driftseal.infra.evidence.documents import Manifest, Verdict
from driftseal.infra.evidence.signing import UNWRITABLE


class WindowsMissed(Exception):
    """Earlier windows have no verdict, because retention took their records unread."""

    def __init__(self, manifests: list[Signed[Manifest]]) -> None:
        self.manifests = manifests


@dataclass
class _Progress:
    """Of one monitor, in this process."""

    judged: int = -1  # the last sequence
    unjudged: int | None = None  # a sequence that most likely has no verdict yet
    has_survived: bool = False  # one of its windows


class Judge:
    """Threads may call it at once, each for another monitor."""

    def __init__(self, archive: Archive, signer: Signer, turns: Turns, watch: Watch) -> None:
        self._store = StoreInTurns(archive.store, turns, watch)
        self._archive = Archive(self._store, archive.trust)
        self._signer = signer
        self._watch = watch
        baselines = Baselines(self._archive, one_at_a_time=turns.one_at_a_time)
        self._evaluation = Evaluation(self._archive, baselines, watch)
        self._trust_edition = archive.trust.edition()
        self._progress: defaultdict[str, _Progress] = defaultdict(_Progress)

    def require_same_trust(self) -> None:
        """Raises `Unavailable` after a change, which may have revoked this key."""
        self._archive.trust.require_edition(self._trust_edition)

    def records(self, manifests: list[Signed[Manifest]], is_alone: bool) -> list[bytes]:
        """The verdicts, for the log.

        After `WindowsMissed`, `MustBeAlone` or `Unavailable` the same windows must be given again.
        """
        later_files = [[file.path for file in each.document.files] for each in manifests[1:]]
        records = []
        try:
            for manifest, next_files in zip(manifests, [*later_files, []], strict=True):
                self._watch.step()
                self._require_none_missed(manifest.document)
                self._store.read_ahead(next_files)
                records.append(self._record(manifest, is_alone))
        finally:
            for files in later_files:
                self._store.forget(files)
        return records

    def close(self) -> None:
        self._store.close()

    def _require_none_missed(self, manifest: Manifest) -> None:
        monitor = manifest.window.monitor
        missed = []
        for sequence in reversed(range(self._progress[monitor].judged + 1, manifest.sequence)):
            if self._store.read(paths.verdict(monitor, sequence)) is not None:
                break
            with suppress(BadEvidence):
                missed.append(self._archive.manifest(monitor, sequence))
        if missed:
            raise WindowsMissed(missed[::-1])

    def _record(self, manifest: Signed[Manifest], is_alone: bool) -> bytes:
        """A verdict that a rival or an earlier run stored is verified and published again."""
        sequence = manifest.document.sequence
        progress = self._progress[manifest.document.window.monitor]
        try:
            stored = None if sequence == progress.unjudged else self._archive.verdict(manifest)
            verdict = stored or self._judge(manifest, progress, is_alone)
            self._evaluation.remember(verdict)
            record = as_record(verdict)
        except BadEvidence as error:
            failed = failed_verdict(manifest, EvidenceUnusable(error=str(error)))
            record = sign(failed, self._signer).data
        progress.judged = sequence
        return record

    def _judge(
        self, manifest: Signed[Manifest], progress: _Progress, is_alone: bool
    ) -> Signed[Verdict]:
        if progress.has_survived:
            return self._stored(manifest, self._evaluation.verdict(manifest), progress)
        # If a window killed the last evaluator, it is its monitor's first without a verdict.
        with attempt(self._store, manifest.document, is_alone) as is_allowed:
            if is_allowed:
                verdict = self._evaluation.verdict(manifest)
            else:
                verdict = failed_verdict(manifest, EvaluatorDied(attempts=MOST_ATTEMPTS))
            signed = self._stored(manifest, verdict, progress)
        progress.has_survived = True
        return signed

    def _stored(
        self, manifest: Signed[Manifest], verdict: Verdict, progress: _Progress
    ) -> Signed[Verdict]:
        """Returns the verdict that stands, which is a rival's if that was stored first."""
        self.require_same_trust()
        try:
            signed = sign(verdict, self._signer)
        except UNWRITABLE:
            signed = sign(failed_verdict(manifest, FigureNotWritable()), self._signer)
        progress.unjudged = None
        if self._store.create(paths.verdict(verdict.window.monitor, verdict.sequence), signed.data):
            progress.unjudged = verdict.sequence + 1
            return signed
        return self._archive.verdict(manifest) or signed
