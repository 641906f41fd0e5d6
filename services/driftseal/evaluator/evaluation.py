"""From a verified manifest to its verdict."""

import logging

import pyarrow as pa

from driftseal.checks.coverage.result import CoverageResult
from driftseal.checks.reasons import EvaluationFailed, EvidenceUnusable
from driftseal.checks.result import Result
from driftseal.checks.statement import Statement
from driftseal.checks.window import Window
from driftseal.contracts.errors import BadEvidence, Unavailable
from driftseal.contracts.names import COVERAGE, WHOLE_WINDOW
from driftseal.detectors.threads import one_blas_thread
from driftseal.evaluator.baselines import Baselines
from driftseal.evaluator.spool import open_spool
from driftseal.evaluator.stored_past import (
    Predecessor,
    StoredPast,
    find_predecessor,
    named_predecessor,
)
from driftseal.evaluator.watch import Watch
from driftseal.infra.evidence import Archive, Signed
from driftseal.infra.evidence.documents import Manifest, Verdict, VerdictLink
from driftseal.rows.parted import PartedRows

log = logging.getLogger(__name__)

# The method of the one result that stands for a window which could not be evaluated.
FAILED = "evidence/1"
_ATTEMPTS = 3


class Evaluation:
    def __init__(
        self, archive: Archive, baselines: Baselines | None = None, watch: Watch | None = None
    ) -> None:
        self._archive = archive
        self._baselines = baselines or Baselines(archive)
        self._watch = watch or Watch()
        self._newest: dict[str, Predecessor] = {}  # by monitor

    def verdict(self, signed: Signed[Manifest]) -> Verdict:
        """The window's results, or one ERROR result if it cannot be evaluated.

        Raises only `Unavailable`, which says nothing about the window.
        """
        return self._verdict(signed, self._predecessor(signed.document))

    def replay(self, signed: Signed[Manifest], stored: Verdict) -> Verdict:
        """As `verdict`, after the one that `stored` names. Raises `BadEvidence` without that."""
        return self._verdict(signed, named_predecessor(self._archive, stored))

    def remember(self, stored: Signed[Verdict]) -> None:
        """Saves reading this verdict again when the monitor's next window comes."""
        if stored.document.has_every_check:
            self._newest[stored.document.window.monitor] = Predecessor.of(stored)

    def _predecessor(self, manifest: Manifest) -> Predecessor | None:
        newest = self._newest.get(manifest.window.monitor)
        if newest and newest.is_just_before(manifest):
            return newest
        return find_predecessor(self._archive, manifest)

    def _verdict(self, signed: Signed[Manifest], before: Predecessor | None) -> Verdict:
        manifest = signed.document
        past = StoredPast(self._archive, manifest, before)
        for _ in range(_ATTEMPTS):
            try:
                return _verdict(signed, self._run_checks(manifest, past), past.follows)
            except Unavailable:
                raise
            except BadEvidence as error:
                return failed_verdict(signed, EvidenceUnusable(error=str(error)))
            except Exception as error:  # one window must not stop those behind it
                log.exception("window %d of %s failed", manifest.sequence, manifest.window.monitor)
                failure = type(error).__name__
        return failed_verdict(signed, EvaluationFailed(attempts=_ATTEMPTS, exception=failure))

    # Another window's thread may hold this limit at any moment, which must not change the rounding.
    @one_blas_thread()
    def _run_checks(self, manifest: Manifest, past: StoredPast) -> list[Result]:
        suite = self._baselines.suite(manifest.window.monitor, manifest.policy)
        if len(manifest.files) <= 1:
            return suite.run(window_of(manifest, self._archive.window_rows(manifest)), past)
        with open_spool(self._watch) as spool:
            spool.require_room(sum(file.size for file in manifest.files))
            # No check sees a row before all the files, and their joint digest, have held.
            parts = list(map(spool.put, self._archive.parts(manifest.files, manifest.row_digest)))
            window = window_of(manifest, pa.table({})).with_rows(PartedRows.of(parts, spool.put))
            # Reading leaves freed memory in pieces too small for a whole column.
            pa.default_memory_pool().release_unused()
            return suite.run(window, past)


def window_of(manifest: Manifest, rows: pa.Table) -> Window:
    """A stored window, as the checks are given it."""
    return Window(
        rows,
        manifest.counts,
        manifest.attestation,
        manifest.sealed_at,
        start=manifest.window.start,
        end=manifest.window.end,
        is_first=manifest.sequence == 0,
    )


def failed_verdict(signed: Signed[Manifest], reason: Statement) -> Verdict:
    """The verdict on a window that could not be evaluated."""
    result = CoverageResult(check=COVERAGE, segment=WHOLE_WINDOW, method=FAILED, rows=0)
    return _verdict(signed, [result.concluded(reasons=[reason])])


def _verdict(
    signed: Signed[Manifest], results: list[Result], follows: VerdictLink | None = None
) -> Verdict:
    manifest = signed.document
    return Verdict(
        window=manifest.window,
        sequence=manifest.sequence,
        manifest=signed.digest,
        policy=manifest.policy,
        results=results,
        follows=follows,
    )
