"""How an audit allows for what was deleted on purpose, even while it runs."""

from collections.abc import Callable

from driftseal.audit.report import AuditReport
from driftseal.contracts.errors import BadEvidence
from driftseal.evaluator.stored_past import pooled_with
from driftseal.infra.evidence import Archive, Signed, paths
from driftseal.infra.evidence.deletions import (
    Deletions,
    newest_summary,
    newest_summary_number,
    prunings,
)
from driftseal.infra.evidence.documents import Manifest, Pruning, Verdict

_ATTEMPTS = 3


def verified_deletions(archive: Archive, monitor: str, report: AuditReport) -> Deletions:
    """A record that does not verify is added to the report, and excuses nothing."""
    records: list[Signed[Pruning]] = []
    summary = None
    with report.catching(monitor):
        records = prunings(archive, monitor)
    with report.catching(monitor):
        summary = newest_summary(archive, monitor)
    return Deletions(records, summary)


def beside_retention(
    archive: Archive, monitor: str, report: AuditReport, audit: Callable[[AuditReport], None]
) -> None:
    """Runs an audit of one monitor, and again if a new summary may explain its problems."""
    for _ in range(_ATTEMPTS):
        number = newest_summary_number(archive, monitor)
        own = AuditReport()
        audit(own)
        if not own.problems or newest_summary_number(archive, monitor) == number:
            break
    report.include(own)


def prevents_replay(
    archive: Archive, deletions: Deletions, manifest: Signed[Manifest], verdict: Verdict
) -> bool:
    """Whether anything that the verdict was computed from has been deleted on purpose."""
    if deletions.has_lost_rows(manifest):
        return True
    if verdict.follows and deletions.is_folded(verdict.follows.sequence):
        return True
    try:
        pooled = pooled_with(archive, manifest.document, verdict)
    except BadEvidence:
        if _first_gap_is_folded(archive, deletions, manifest.document):
            return True
        raise
    return any(map(deletions.has_lost_rows, pooled))


def _first_gap_is_folded(archive: Archive, deletions: Deletions, manifest: Manifest) -> bool:
    """Going back from this manifest."""
    present = set(archive.numbers(paths.manifests(manifest.window.monitor)))
    gap = next((each for each in reversed(range(manifest.sequence)) if each not in present), -1)
    return deletions.is_folded(gap)
