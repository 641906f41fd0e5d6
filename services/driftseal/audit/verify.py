"""Checks every signature, role, hash, digest and link of the evidence."""

from collections.abc import Mapping
from datetime import datetime
from itertools import pairwise

from driftseal.audit.chain_span import ChainSpan
from driftseal.audit.database_crosscheck import require_agreement, require_summary
from driftseal.audit.deleted import beside_retention, verified_deletions
from driftseal.audit.report import AuditReport
from driftseal.audit.sources import AuditSource
from driftseal.contracts.errors import BadEvidence
from driftseal.contracts.settings import Settings
from driftseal.infra.evidence import Archive, Signed, paths
from driftseal.infra.evidence.documents import Manifest, PublishedPolicy, Summary, Verdict


def verify_evidence(settings: Settings, source: AuditSource) -> AuditReport:
    """Checkpoints belong to no monitor, so they are checked only when all monitors are."""
    report = AuditReport()
    archive = None
    for archive, span in source.chains(settings, report):
        verify_monitor(archive, span, report)
    if archive and not source.monitor:
        for name in archive.store.names(paths.PARTITIONS):
            if name.isdecimal():
                _verify_newest_checkpoint(archive, int(name), report)
    return report


def verify_monitor(archive: Archive, span: ChainSpan, report: AuditReport) -> None:
    """Adds one monitor's counts and problems to the report."""
    beside_retention(
        archive, span.monitor, report, lambda own: _ChainVerifier(archive, span, own).run()
    )


def _verify_newest_checkpoint(archive: Archive, partition: int, report: AuditReport) -> None:
    folder = paths.checkpoints(partition)
    has_had_one = archive.store.read(paths.checkpointed(partition)) is not None
    names = archive.store.names(folder)
    if not names:
        if has_had_one:
            report.add(None, f"the checkpoint in {folder} is missing from the store")
        return
    try:
        archive.get_file(archive.checkpoint(partition, names[-1]).state)
        report.counts["checkpoints"] += 1
    except BadEvidence as error:
        was_replaced = names[-1] not in archive.store.names(folder)  # by a running assembler
        if not was_replaced:
            report.add(None, str(error))


class _ChainVerifier:
    def __init__(self, archive: Archive, span: ChainSpan, report: AuditReport) -> None:
        self._archive = archive
        self._span = span
        self._monitor = span.monitor
        self._report = report
        self._known_digests: dict[str, Mapping[int, str]] = {
            "manifests": span.manifests,
            "verdicts": span.verdicts,
        }
        self._last_known = {
            kind: max(digests, default=-1) for kind, digests in self._known_digests.items()
        }
        self._deletions = verified_deletions(archive, span.monitor, report)

        # What the chain has shown so far.
        self._verified_policies: set[str] = set()
        self._policy_version = 0
        self._next_revisions: dict[datetime, int] = {}  # by the window's start
        self._closed_until: datetime | None = None
        self._unjudged: list[Signed[Manifest]] = []

    def run(self) -> None:
        self._report.counts["monitors"] += 1
        self._verify_policies()
        self._report.counts["prunings"] += len(self._deletions.records)
        self._verify_summary()
        self._verify_chain()
        self._report.counts["not_judged"] += len(self._unjudged)

    def _add_problem(self, problem: str) -> None:
        self._report.add(self._monitor, problem)

    def _verify_summary(self) -> None:
        signed = self._deletions.summary
        with self._report.catching(self._monitor):
            require_summary(self._monitor, self._span.summary, signed)
        if signed is None:
            return
        self._report.counts["summaries"] += 1
        if self._span.is_whole:
            self._report.counts["folded"] += signed.document.totals.windows
        if not _adds_up(signed.document):
            self._add_problem("the counts of its summary do not add up")

    def _verify_policies(self) -> None:
        for version in self._archive.numbers(paths.policies(self._monitor)):
            with self._report.catching(self._monitor):
                signed = self._archive.policy_version(self._monitor, version)
                self._verified_policy(signed.digest)
        if self._span.policy:
            with self._report.catching(self._monitor):
                self._verified_policy(self._span.policy)

    def _verified_policy(self, digest: str) -> PublishedPolicy:
        """The first time, its numbered copy and its baseline are verified too."""
        published = self._archive.policy(self._monitor, digest).document
        if digest in self._verified_policies:
            return published
        self._verified_policies.add(digest)
        version = published.policy.version
        with self._report.catching(self._monitor):
            if self._archive.policy_version(self._monitor, version).digest != digest:
                path = paths.policy(self._monitor, version)
                raise BadEvidence(f"{path} is not the one that was in effect")
            self._report.counts["policies"] += 1
        with self._report.catching(self._monitor):
            if self._span.has_rows:
                self._archive.baseline(self._monitor, published.baseline)
            else:
                self._archive.baseline_record(self._monitor, published.baseline)
            self._report.counts["baselines"] += 1
        return published

    def _verify_chain(self) -> None:
        """A folded stretch takes its place among the manifests, and must link like them."""
        stretches = {each.first: each for each in self._deletions.stretches if self._span.is_whole}
        sequences = self._span.sequences(self._archive, self._deletions)
        expected = self._span.first
        head = None  # the digest before `expected`, if it could be read
        for sequence in sorted([*sequences, *stretches]):
            if sequence > expected:
                missing = paths.manifest(self._monitor, expected)
                self._add_problem(
                    f"{missing} is missing from the store: the chain resumes at {sequence}"
                )
            if sequence != expected:
                head = None
            stretch = stretches.get(sequence)
            if stretch:
                if _has_wrong_link(sequence, stretch.previous, head):
                    self._add_problem(f"its summary does not follow the manifest before {sequence}")
                head = stretch.head
                expected = stretch.last + 1
            else:
                head = self._verify_manifest(sequence, head)
                expected = sequence + 1
        if self._span.is_whole and self._excuses_the_newest(expected - 1):
            self._add_problem("its summary covers the newest window, which retention always keeps")

    def _excuses_the_newest(self, last_sequence: int) -> bool:
        newest_start = max(self._next_revisions, default=None)
        if newest_start and self._deletions.has_passed(newest_start):
            return True
        return self._deletions.is_folded(last_sequence)

    def _verify_manifest(self, sequence: int, head: str | None) -> str | None:
        """Returns its digest, unless it cannot be read."""
        with self._report.catching(self._monitor):
            signed = self._archive.manifest(self._monitor, sequence)
            if self._deletions.is_folded(sequence - 1):
                self._report.note_sealed_by("folded", signed.document.sealed_at)
            self._verify_window(signed, head)
            return signed.digest
        return None

    def _verify_window(self, signed: Signed[Manifest], head: str | None) -> None:
        manifest = signed.document
        path = paths.manifest(self._monitor, manifest.sequence)
        self._report.counts["manifests"] += 1
        if _has_wrong_link(manifest.sequence, manifest.previous, head):
            self._add_problem(f"{path} does not follow the manifest before it")
        self._crosscheck("manifests", signed, path)
        with self._report.catching(self._monitor, path):
            self._verify_order(manifest)
        with self._report.catching(self._monitor):
            self._verify_no_rollback(manifest, path)
        with self._report.catching(self._monitor, path):
            self._verify_rows(signed)
        with self._report.catching(self._monitor):
            self._verify_verdict(signed)

    def _crosscheck(self, kind: str, signed: Signed[Manifest | Verdict], path: str) -> None:
        source = self._span.crosscheck
        sequence = signed.document.sequence
        if signed.digest in self._span.rows:
            with self._report.catching(self._monitor):
                require_agreement(self._span.rows[signed.digest], signed)
        known_digest = self._known_digests[kind].get(sequence)
        if known_digest is not None:
            if known_digest != signed.digest:
                self._add_problem(f"{path} is not the one that {source} holds")
        elif self._span.expects_all:
            if sequence < self._last_known[kind]:  # it takes a chain in order
                self._add_problem(f"{path} is missing from {source}, which holds a later one")
            else:
                self._report.counts[f"{kind}_not_witnessed"] += 1

    def _verify_order(self, manifest: Manifest) -> None:
        window = manifest.window
        # In a part of a chain, a window's earlier revisions may lie before the part.
        first_revision = window.revision if self._span.first else 0
        due = self._next_revisions.get(window.start, first_revision)
        self._next_revisions[window.start] = window.revision + 1
        overlaps = False
        if window.revision == 0:
            overlaps = self._closed_until is not None and window.start < self._closed_until
            self._closed_until = window.end
        if window.revision != due:
            raise BadEvidence(f"it is revision {window.revision} of its window, where {due} is due")
        if overlaps:
            raise BadEvidence("its window overlaps an earlier one")

    def _verify_no_rollback(self, manifest: Manifest, path: str) -> None:
        version = self._verified_policy(manifest.policy).policy.version
        if manifest.window.revision:  # it keeps the policy of its window
            return
        if version < self._policy_version:
            self._add_problem(
                f"{path} goes back from policy version {self._policy_version} to {version}"
            )
        self._policy_version = version

    def _verify_rows(self, signed: Signed[Manifest]) -> None:
        manifest = signed.document
        counts = manifest.counts
        if not counts.add_up:
            raise BadEvidence("its counts do not add up")
        if self._deletions.has_lost_rows(signed):
            self._report.counts["pruned"] += 1
            if self._deletions.summary:
                self._report.note_sealed_by("pruned", manifest.sealed_at)
            return
        if not self._span.has_rows:
            self._report.counts["without_rows"] += 1
            return
        parts = self._archive.parts(manifest.files, manifest.row_digest)
        rows = sum(part.num_rows for part in parts)
        if rows != counts.stored:
            raise BadEvidence(
                f"it counts {counts.stored:,} stored rows, and its files hold {rows:,}"
            )
        self._report.counts.update(files=len(manifest.files), rows=rows)

    def _verify_verdict(self, manifest: Signed[Manifest]) -> None:
        sequence = manifest.document.sequence
        path = paths.verdict(self._monitor, sequence)
        verdict = self._archive.verdict(manifest)
        if verdict:
            self._report.counts["verdicts"] += 1
            self._crosscheck("verdicts", verdict, path)
            self._require_earlier_verdicts()
        elif sequence in self._span.verdicts:
            source = self._span.crosscheck
            self._add_problem(f"{path} is missing from the store, and {source} holds it")
        else:
            self._unjudged.append(manifest)

    def _require_earlier_verdicts(self) -> None:
        """An evaluator judges a chain in order. It may be running, so each is looked for again."""
        skipped = self._unjudged
        self._unjudged = []
        for manifest in skipped:
            if not self._archive.verdict(manifest):
                path = paths.verdict(self._monitor, manifest.document.sequence)
                self._add_problem(
                    f"{path} is missing from the store, though a later window was judged"
                )


def _has_wrong_link(sequence: int, previous: str | None, head: str | None) -> bool:
    """`head` is the digest of the manifest before, or None where that could not be read."""
    if head:
        return previous != head
    return sequence == 0 and previous is not None


def _adds_up(summary: Summary) -> bool:
    totals = summary.totals
    stretches = summary.stretches
    is_in_order = all(earlier.last < later.first for earlier, later in pairwise(stretches))
    lengths = [stretch.last - stretch.first + 1 for stretch in stretches]
    return (
        is_in_order
        and all(length > 0 for length in lengths)
        and sum(lengths) == totals.windows + totals.revisions
        and sum(totals.completeness.values()) == sum(totals.verdicts.values()) == totals.windows
        and totals.counts.add_up
    )
