"""Which of a revoked key's documents something other than that key vouches for. No date that it signed is used."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from driftseal.audit.prune import prunings
from driftseal.audit.scope import ChainSpan
from driftseal.contracts.errors import BadEvidence
from driftseal.infra.evidence import paths
from driftseal.infra.evidence.archive import Archive
from driftseal.infra.evidence.documents import BaselineRecord, Manifest, PublishedPolicy
from driftseal.infra.evidence.signing import Signed, verify
from driftseal.infra.evidence.trust import Trust

UNREADABLE = "unreadable"
Weighed = Iterator[tuple[Signed[Any], bool]]  # each document, and whether it is vouched for


class Survey:
    """`archive` reads as if the keys were not revoked, and `trust` knows that they are."""

    def __init__(
        self,
        archive: Archive,
        trust: Trust,
        replayed: Callable[[Signed[Manifest]], str | None],
        with_prunings: bool,
    ) -> None:
        self._archive, self._trust, self._replayed, self._with_prunings = (
            archive,
            trust,
            replayed,
            with_prunings,
        )
        self.kept, self.left = Counter[str](), Counter[str]()  # by kind
        self.policies: dict[str, list[int]] = {}  # the versions kept

    def vouched_for(self, scope: ChainSpan) -> Iterator[Signed[Any]]:
        used = {scope.policy}
        for part in (
            self._windows(scope, used),
            self._policies(scope.monitor, used),
            self._prunings(scope.monitor),
        ):
            for signed, vouched in part:
                if self._is_doubted(signed):
                    (self.kept if vouched else self.left)[signed.document.kind] += 1
                    if vouched and isinstance(signed.document, PublishedPolicy):
                        self.policies.setdefault(scope.monitor, []).append(
                            signed.document.policy.version
                        )
                    if vouched:
                        yield signed

    @contextmanager
    def _counting_unreadable(self) -> Iterator[None]:
        """Damaged, or signed by another revoked key. `verify` names each."""
        try:
            yield
        except BadEvidence:
            self.left[UNREADABLE] += 1

    def _is_doubted(self, signed: Signed[Any]) -> bool:
        try:
            verify(signed.data, self._trust, type(signed.document))
        except BadEvidence:
            return True
        return False

    def _windows(self, scope: ChainSpan, used: set[str | None]) -> Weighed:
        """Newest first, since a sound manifest vouches for the one before it. Adds their policies to `used`."""
        linked = None
        for sequence in reversed(scope.sequences(self._archive)):
            with self._counting_unreadable():
                manifest = self._archive.manifest(scope.monitor, sequence)
                sound = manifest.digest in (
                    scope.manifests.get(sequence),
                    linked,
                ) or not self._is_doubted(manifest)
                yield manifest, sound
                if sound:
                    linked = manifest.document.previous
                    used.add(manifest.document.policy)
                if (verdict := self._archive.verdict(manifest)) and self._is_doubted(verdict):
                    vouched = scope.verdicts.get(sequence) or (sound and self._replayed(manifest))
                    yield verdict, verdict.digest == vouched

    def _policies(self, monitor: str, used: set[str | None]) -> Weighed:
        """One that a sound policy has replaced can never take effect, so it is harmless to keep."""
        archive, replaced, baselines = self._archive, False, set()
        for version in reversed(archive.numbers(paths.policies(monitor))):
            with self._counting_unreadable():
                signed = archive.policy_version(monitor, version)
                replaced = replaced or signed.digest in used or not self._is_doubted(signed)
                yield signed, replaced
                if replaced and (digest := signed.document.baseline) not in baselines:
                    baselines.add(digest)
                    yield archive.get(paths.baseline(monitor, digest), BaselineRecord, digest), True

    def _prunings(self, monitor: str) -> Weighed:
        """Nothing else records them, so only the operator can vouch."""
        with self._counting_unreadable():
            yield from (
                (signed, self._with_prunings) for signed in prunings(self._archive, monitor)
            )
