"""The windows that are old and not needed, each verified before anything of it may go."""

from collections.abc import Iterator
from contextlib import nullcontext
from datetime import datetime
from threading import Lock

from driftseal.audit.report import AuditReport
from driftseal.audit.retention.chain import ListedChain, ListedWindow, Revision
from driftseal.audit.retention.needs import Needs
from driftseal.audit.retention.settings import Cutoffs
from driftseal.audit.retention.summarising import SoundWindow
from driftseal.checks.result import FindingStatus, finding_status
from driftseal.contracts.errors import BadEvidence
from driftseal.infra.evidence import Signed, paths
from driftseal.infra.evidence.documents import File, Manifest
from driftseal.infra.evidence.overlap import overlapped

_WINDOWS_AT_ONCE = 50
_LARGE_FILE_BYTES = 4 * 2**20


class Expiry:
    """A summary must never excuse evidence that was already gone or changed.

    So a window that does not verify stays as it is, and is added to the report.
    """

    def __init__(
        self, chain: ListedChain, needs: Needs, cutoffs: Cutoffs, report: AuditReport
    ) -> None:
        self._chain = chain
        self._needs = needs
        self._cutoffs = cutoffs
        self._report = report
        self._one_large_file = Lock()

        # Each candidate's own age is read again.
        old_rows = chain.first_sealed_before(cutoffs.rows, doubted_are_old=True)
        old_windows = chain.first_sealed_before(cutoffs.windows, doubted_are_old=True)
        self._to_fold = set(old_windows) - needs.documents
        self._candidates = [window for window in old_rows if self._has_something_to_lose(window)]
        self.kept_for_cases = len(needs.rows.intersection(old_rows) - needs.in_use)

    def batches(self) -> Iterator[list[SoundWindow]]:
        """In order of time."""
        for first in range(0, len(self._candidates), _WINDOWS_AT_ONCE):
            batch = self._candidates[first : first + _WINDOWS_AT_ONCE]
            yield list(filter(None, overlapped(self._chain.archive.store, self._verified, batch)))

    def _has_something_to_lose(self, window: ListedWindow) -> bool:
        if window in self._to_fold:
            return True
        return not (window in self._needs.rows or self._is_without_rows(window))

    def _is_without_rows(self, window: ListedWindow) -> bool:
        return self._chain.deletions.is_without_rows(window.start)

    def _verified(self, window: ListedWindow) -> SoundWindow | None:
        """None if it is damaged, or a late revision makes it too young."""
        with self._report.catching(self._chain.monitor):
            manifests = list(map(self._chain.manifest, window.revisions))
            sealed_at = manifests[-1].document.sealed_at
            is_folded = window in self._to_fold and _is_before(sealed_at, self._cutoffs.windows)
            loses_rows = _is_before(sealed_at, self._cutoffs.rows)
            if not is_folded and (not loses_rows or self._is_without_rows(window)):
                return None
            self._verify_rows(manifests)
            statuses = list(map(self._status, window.revisions, manifests))
            return SoundWindow(manifests, statuses[-1] if is_folded else None)
        return None

    def _verify_rows(self, manifests: list[Signed[Manifest]]) -> None:
        files: dict[str, File] = {}
        for revision, signed in enumerate(manifests):
            manifest = signed.document
            if manifest.window.revision != revision or not manifest.counts.add_up:
                path = paths.manifest(self._chain.monitor, manifest.sequence)
                raise BadEvidence(f"{path} is out of order, or its counts do not add up")
            if not self._chain.deletions.has_lost_rows(signed):
                files |= {file.path: file for file in manifest.files}
        for file in files.values():
            with self._one_large_file if file.size > _LARGE_FILE_BYTES else nullcontext():
                self._chain.archive.get_file(file)

    def _status(self, revision: Revision, manifest: Signed[Manifest]) -> FindingStatus:
        verdict = self._chain.archive.verdict(manifest)
        if verdict is None or verdict.digest != revision.verdict:
            path = paths.verdict(self._chain.monitor, revision.sequence)
            raise BadEvidence(f"{path} is missing, or is not the one that the database holds")
        return finding_status(verdict.document.results)


def _is_before(moment: datetime, cutoff: datetime | None) -> bool:
    return cutoff is not None and moment < cutoff
