"""From a verified manifest to its verdict."""

import logging

from driftseal.checks.coverage.result import CoverageResult
from driftseal.checks.reasons import EvaluationFailed, EvidenceUnusable
from driftseal.checks.result import Result
from driftseal.checks.statement import Statement
from driftseal.checks.window import Window
from driftseal.contracts.errors import BadEvidence, Unavailable
from driftseal.contracts.names import COVERAGE, WHOLE_WINDOW
from driftseal.evaluator.baselines import Baselines
from driftseal.infra.evidence import Archive, Signed
from driftseal.infra.evidence.documents import Manifest, Verdict

log = logging.getLogger(__name__)

# The method of the one result that stands for a window which could not be evaluated.
FAILED = "evidence/1"
_ATTEMPTS = 3


class Evaluation:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._baselines = Baselines(archive)

    def verdict(self, signed: Signed[Manifest]) -> Verdict:
        """The window's results, or one ERROR result if it cannot be evaluated.

        Raises only `Unavailable`, which says nothing about the window.
        """
        manifest = signed.document
        for _ in range(_ATTEMPTS):
            try:
                return _verdict(signed, self._run_checks(manifest))
            except Unavailable:
                raise
            except BadEvidence as error:
                return failed_verdict(signed, EvidenceUnusable(error=str(error)))
            except Exception as error:  # one window must not stop those behind it
                log.exception("window %d of %s failed", manifest.sequence, manifest.window.monitor)
                failure = type(error).__name__
        return failed_verdict(signed, EvaluationFailed(attempts=_ATTEMPTS, exception=failure))

    def _run_checks(self, manifest: Manifest) -> list[Result]:
        suite = self._baselines.suite(manifest.window.monitor, manifest.policy)
        rows = self._archive.window_rows(manifest)
        return suite.run(Window(rows, manifest.counts, manifest.attestation, manifest.sealed_at))


def failed_verdict(signed: Signed[Manifest], reason: Statement) -> Verdict:
    """The verdict on a window that could not be evaluated."""
    result = CoverageResult(check=COVERAGE, segment=WHOLE_WINDOW, method=FAILED, rows=0)
    return _verdict(signed, [result.concluded(reasons=[reason])])


def _verdict(signed: Signed[Manifest], results: list[Result]) -> Verdict:
    manifest = signed.document
    return Verdict(
        window=manifest.window,
        sequence=manifest.sequence,
        manifest=signed.digest,
        policy=manifest.policy,
        results=results,
    )
