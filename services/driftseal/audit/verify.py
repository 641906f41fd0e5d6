"""Every signature, role, hash, digest and link of a monitor's evidence."""

from datetime import datetime

from driftseal.audit.prune import pruned_manifests, prunings
from driftseal.audit.report import AuditReport
from driftseal.audit.scope import ChainSpan
from driftseal.contracts.errors import BadEvidence
from driftseal.infra.evidence import paths
from driftseal.infra.evidence.archive import Archive
from driftseal.infra.evidence.documents import Manifest, PublishedPolicy
from driftseal.infra.evidence.signing import Signed


def verify_monitor(archive: Archive, scope: ChainSpan, report: AuditReport) -> None:
    _Verifier(archive, scope, report).run()


def verify_checkpoints(archive: Archive, report: AuditReport) -> None:
    for partition in map(int, filter(str.isdecimal, archive.store.names(paths.PARTITIONS))):
        started = archive.store.read(paths.checkpointed(partition)) is not None
        names = archive.store.names(folder := paths.checkpoints(partition))
        if started and not names:
            report.add(None, f"the checkpoint in {folder} is missing from the store")
        for name in names[-1:]:
            try:
                archive.get_file(archive.checkpoint(partition, name).state)
                report.counts["checkpoints"] += 1
            except BadEvidence as error:
                if name in archive.store.names(
                    folder
                ):  # or else a running assembler has just replaced it
                    report.add(None, str(error))


class _Verifier:
    def __init__(self, archive: Archive, scope: ChainSpan, report: AuditReport) -> None:
        self._archive, self._scope, self._report, self._monitor = (
            archive,
            scope,
            report,
            scope.monitor,
        )
        self._policies: set[str] = set()
        self._pruned: set[str] = set()
        self._revisions: dict[datetime, int] = {}
        self._closed_until: datetime | None = None
        self._version = 0
        self._unjudged: list[Signed[Manifest]] = []
        self._witnessed = {"manifests": scope.manifests, "verdicts": scope.verdicts}
        self._last_witnessed = {
            kind: max(digests, default=-1) for kind, digests in self._witnessed.items()
        }

    def _problem(self, problem: str) -> None:
        self._report.add(self._monitor, problem)

    def run(self) -> None:
        archive, scope, report, monitor = self._archive, self._scope, self._report, self._monitor
        report.counts["monitors"] += 1
        for version in archive.numbers(paths.policies(monitor)):
            with report.noting(monitor):
                self._policy(archive.policy_version(monitor, version).digest)
        with report.noting(monitor):
            if scope.policy:
                self._policy(scope.policy)
        with report.noting(monitor):
            records = prunings(archive, monitor)
            self._pruned = pruned_manifests(records)
            report.counts["prunings"] += len(records)

        expected, previous = scope.first, None
        for sequence in scope.sequences(archive):
            if sequence > expected:
                self._problem(
                    f"{paths.manifest(monitor, expected)} is missing from the store: the chain resumes at {sequence}"
                )
            signed = None
            with report.noting(monitor):
                signed = archive.manifest(monitor, sequence)
                self._window(signed, previous if sequence == expected else None)
            expected, previous = sequence + 1, signed
        report.counts["not_judged"] += len(self._unjudged)

    def _policy(self, digest: str) -> PublishedPolicy:
        archive, monitor = self._archive, self._monitor
        published = archive.policy(monitor, digest).document
        if digest not in self._policies:
            self._policies.add(digest)
            with self._report.noting(monitor):
                if archive.policy_version(monitor, published.policy.version).digest != digest:
                    raise BadEvidence(
                        f"{paths.policy(monitor, published.policy.version)} is not the one that was in effect"
                    )
                self._report.counts["policies"] += 1
            with self._report.noting(monitor):
                archive.baseline(monitor, published.baseline)
                self._report.counts["baselines"] += 1
        return published

    def _window(self, signed: Signed[Manifest], previous: Signed[Manifest] | None) -> None:
        manifest, report, monitor = signed.document, self._report, self._monitor
        path = paths.manifest(monitor, manifest.sequence)
        report.counts["manifests"] += 1
        if (previous or not manifest.sequence) and manifest.previous != (
            previous and previous.digest
        ):
            self._problem(f"{path} does not follow the manifest before it")
        self._compare(path, signed.digest, manifest.sequence, "manifests")
        with report.noting(monitor, path):
            self._order(manifest)
        with report.noting(monitor):
            version = self._policy(manifest.policy).policy.version
            if not manifest.window.revision:
                if version < self._version:
                    self._problem(
                        f"{path} goes back from policy version {self._version} to {version}"
                    )
                self._version = version
        with report.noting(monitor, path):
            self._rows(signed)
        with report.noting(monitor):
            self._verdict(signed)

    def _compare(self, path: str, stored: str, sequence: int, kind: str) -> None:
        witnessed = self._witnessed[kind].get(sequence)
        if witnessed not in (None, stored):
            self._problem(f"{path} is not the one that {self._scope.witness} holds")
        elif not witnessed and self._scope.lags:
            if sequence < self._last_witnessed[kind]:  # it learns of a chain in order
                self._problem(
                    f"{path} is missing from {self._scope.witness}, which holds a later one"
                )
                return
            self._report.counts[f"{kind}_not_witnessed"] += 1

    def _order(self, manifest: Manifest) -> None:
        window, closed_until = manifest.window, self._closed_until
        # In a part of a chain, a window's earlier revisions may lie before the part.
        due = self._revisions.get(window.start, window.revision if self._scope.first else 0)
        self._revisions[window.start] = window.revision + 1
        if not window.revision:
            self._closed_until = window.end
        if window.revision != due:
            raise BadEvidence(f"it is revision {window.revision} of its window, where {due} is due")
        if not window.revision and closed_until and window.start < closed_until:
            raise BadEvidence("its window overlaps an earlier one")

    def _rows(self, signed: Signed[Manifest]) -> None:
        manifest, counts = signed.document, signed.document.counts
        if counts.received != counts.stored + counts.duplicate + counts.too_late + sum(
            counts.rejected.values()
        ):
            raise BadEvidence("its counts do not add up")
        if signed.digest in self._pruned:
            self._report.counts["pruned"] += 1
            return
        rows = sum(
            part.num_rows for part in self._archive.parts(manifest.files, manifest.row_digest)
        )
        if rows != counts.stored:
            raise BadEvidence(
                f"it counts {counts.stored:,} stored rows, and its files hold {rows:,}"
            )
        self._report.counts.update(files=len(manifest.files), rows=rows)

    def _verdict(self, manifest: Signed[Manifest]) -> None:
        sequence = manifest.document.sequence
        path, witnessed = paths.verdict(self._monitor, sequence), self._scope.verdicts.get(sequence)
        if verdict := self._archive.verdict(manifest):
            self._report.counts["verdicts"] += 1
            self._compare(path, verdict.digest, sequence, "verdicts")
            self._require_earlier_verdicts()
        elif witnessed:
            self._problem(f"{path} is missing from the store, and {self._scope.witness} holds it")
        else:
            self._unjudged.append(manifest)

    def _require_earlier_verdicts(self) -> None:
        """An evaluator judges a chain in order. It may have done so since these were looked at."""
        skipped, self._unjudged = self._unjudged, []
        for manifest in skipped:
            if not self._archive.verdict(manifest):
                path = paths.verdict(self._monitor, manifest.document.sequence)
                self._problem(f"{path} is missing from the store, though a later window was judged")
