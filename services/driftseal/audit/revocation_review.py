"""Decides which of a revoked key's documents other evidence confirms.

A thief can sign any date, so no date in a document is used.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

from driftseal.audit.chain_span import ChainSpan
from driftseal.contracts.canonical import sha256
from driftseal.contracts.errors import BadEvidence
from driftseal.evaluator.evaluation import FAILED, Evaluation
from driftseal.infra.evidence import Archive, Signed, Trust, paths, verify
from driftseal.infra.evidence.deletions import Deletions, newest_summary, prunings
from driftseal.infra.evidence.documents import BaselineRecord, Manifest, PublishedPolicy
from driftseal.infra.evidence.signing import UNWRITABLE, payload_of

UNREADABLE = "unreadable"
Reviewed = Iterator[tuple[Signed[Any], bool]]  # each document, and whether it is confirmed


class RevocationReview:
    def __init__(self, archive: Archive, trust: Trust, with_prunings: bool) -> None:
        """`archive` reads as if the keys were not revoked, and `trust` knows that they are."""
        self._archive = archive
        self._trust = trust
        self._with_prunings = with_prunings
        self._evaluation = Evaluation(archive)
        self.allowlisted = Counter[str]()  # by kind of document
        self.untrusted = Counter[str]()
        self.policy_versions: dict[str, list[int]] = {}  # the allowlisted ones, by monitor

    def confirmed_documents(self, span: ChainSpan) -> Iterator[Signed[Any]]:
        """Those of one monitor that belong on the allowlist. The rest are counted as untrusted."""
        used_policies = {span.policy}
        reviewed = chain(
            self._windows(span, used_policies),
            self._policies(span.monitor, used_policies),
            self._prunings(span.monitor),
        )
        for signed, is_confirmed in reviewed:
            document = signed.document
            if self._is_trusted(signed):
                continue
            if not is_confirmed:
                self.untrusted[document.kind] += 1
                continue
            self.allowlisted[document.kind] += 1
            if isinstance(document, PublishedPolicy):
                self.policy_versions.setdefault(span.monitor, []).append(document.policy.version)
            yield signed

    def _windows(self, span: ChainSpan, used_policies: set[str | None]) -> Reviewed:
        """Newest first, since a sound manifest confirms the one that it links to.

        Adds each sound manifest's policy to `used_policies`.
        """
        linked_digest = None
        for sequence in reversed(span.sequences(self._archive, Deletions())):
            with self._counting_unreadable():
                manifest = self._archive.manifest(span.monitor, sequence)
                is_known = manifest.digest in (span.manifests.get(sequence), linked_digest)
                is_sound = is_known or self._is_trusted(manifest)
                yield manifest, is_sound
                if is_sound:
                    linked_digest = manifest.document.previous
                    used_policies.add(manifest.document.policy)

                verdict = self._archive.verdict(manifest)
                if verdict is None or self._is_trusted(verdict):
                    continue
                expected_digest = span.verdicts.get(sequence)
                if expected_digest is None and is_sound:
                    expected_digest = self._replayed_digest(manifest)
                yield verdict, verdict.digest == expected_digest

    def _replayed_digest(self, manifest: Signed[Manifest]) -> str | None:
        verdict = self._evaluation.verdict(manifest)
        # Whoever can hide a window's rows can force a failed evaluation, so it confirms nothing.
        if verdict.results[0].method == FAILED:
            return None
        try:
            return sha256(payload_of(verdict))
        except UNWRITABLE:
            return None

    def _policies(self, monitor: str, used_policies: set[str | None]) -> Reviewed:
        """Newest first. All before a sound one are harmless, since they can never take effect."""
        has_seen_sound = False
        baselines = set()
        for version in reversed(self._archive.numbers(paths.policies(monitor))):
            with self._counting_unreadable():
                policy = self._archive.policy_version(monitor, version)
                if policy.digest in used_policies or self._is_trusted(policy):
                    has_seen_sound = True
                yield policy, has_seen_sound

                digest = policy.document.baseline
                if has_seen_sound and digest not in baselines:
                    baselines.add(digest)
                    path = paths.baseline(monitor, digest)
                    yield self._archive.get(path, BaselineRecord, digest), True

    def _prunings(self, monitor: str) -> Reviewed:
        """Nothing else records them, so only the operator can confirm them."""
        with self._counting_unreadable():
            for record in prunings(self._archive, monitor):
                yield record, self._with_prunings
        with self._counting_unreadable():
            summary = newest_summary(self._archive, monitor)
            if summary:
                yield summary, self._with_prunings

    def _is_trusted(self, signed: Signed[Any]) -> bool:
        try:
            verify(signed.data, self._trust, type(signed.document))
        except BadEvidence:
            return False
        return True

    @contextmanager
    def _counting_unreadable(self) -> Iterator[None]:
        """For a document that is damaged, or signed by another revoked key. `verify` names each."""
        try:
            yield
        except BadEvidence:
            self.untrusted[UNREADABLE] += 1
