"""A window's past, read from the signed verdicts and manifests before it."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple, Self

import pyarrow as pa

from driftseal.contracts.errors import BadEvidence
from driftseal.contracts.windows import WindowId
from driftseal.infra.evidence import Archive, Signed, paths
from driftseal.infra.evidence.documents import Manifest, Verdict, VerdictLink
from driftseal.policy.past import Carried, carried_of

_CACHE_BYTES = 16 * 2**20
_MOST_SKIPPED = 2_000  # verdicts, in the search for the window before


class Predecessor(NamedTuple):
    """What a verdict hands to the next window."""

    window: WindowId
    link: VerdictLink
    carried: Carried

    @classmethod
    def of(cls, signed: Signed[Verdict]) -> Self:
        verdict = signed.document
        link = VerdictLink(sequence=verdict.sequence, digest=signed.digest)
        return cls(verdict.window, link, carried_of(verdict.results))

    def is_just_before(self, manifest: Manifest) -> bool:
        is_next_in_chain = manifest.sequence == self.link.sequence + 1
        return is_next_in_chain and manifest.window.start == self.window.end


class StoredPast:
    """The `Past` of one manifest."""

    def __init__(self, archive: Archive, manifest: Manifest, before: Predecessor | None) -> None:
        self._archive = archive
        self._manifest = manifest
        self._cache: dict[int, pa.Table] = {}  # by sequence
        self._verified: set[int] = set()  # the sequences of large windows
        self._free_bytes = _CACHE_BYTES
        self.carried = before.carried if before else {}
        self.follows = before.link if before and before.carried else None

    def rows_since(self, start: datetime) -> Iterator[pa.Table]:
        """Rows that are pruned or damaged are left out, so that they cannot stop later windows."""
        with suppress(BadEvidence):  # a broken chain ends the search
            for earlier in _newest_revisions(self._archive, self._manifest, start):
                with suppress(BadEvidence):
                    yield from self._parts(earlier.document)

    def _parts(self, manifest: Manifest) -> Iterable[pa.Table]:
        if len(manifest.files) <= 1:
            return [self._rows(manifest)]
        if manifest.sequence not in self._verified:  # so that it gives all of its rows, or none
            deque(self._archive.parts(manifest.files, manifest.row_digest), maxlen=0)
            self._verified.add(manifest.sequence)
        return self._archive.parts(manifest.files, manifest.row_digest)

    def _rows(self, manifest: Manifest) -> pa.Table:
        """Pools that began at different times ask for the same windows, which are mostly small."""
        rows = self._cache.get(manifest.sequence)
        if rows is None:
            rows = self._archive.window_rows(manifest)
            if rows.nbytes <= self._free_bytes:
                self._free_bytes -= rows.nbytes
                self._cache[manifest.sequence] = rows
        return rows


def find_predecessor(archive: Archive, manifest: Manifest) -> Predecessor | None:
    """The newest revision of the last window before this one that was evaluated."""
    revisions: dict[datetime, Signed[Verdict]] = {}  # the newest of each window
    first = max(0, manifest.sequence - _MOST_SKIPPED)
    for sequence in reversed(range(first, manifest.sequence)):
        with suppress(BadEvidence):  # `verify` reports it, and the window before it will do
            signed = _verdict_at(archive, manifest.window.monitor, sequence)
            window = signed.document.window
            if window.start >= manifest.window.start or not signed.document.has_every_check:
                continue
            revisions.setdefault(window.start, signed)
            if window.revision == 0:
                return Predecessor.of(revisions[window.start])
    return None


def named_predecessor(archive: Archive, verdict: Verdict) -> Predecessor | None:
    """The one that the verdict names. Raises `BadEvidence` if that is missing or differs."""
    if verdict.follows is None:
        return None
    link = verdict.follows
    signed = _verdict_at(archive, verdict.window.monitor, link.sequence, link.digest)
    return Predecessor.of(signed)


def pooled_with(archive: Archive, manifest: Manifest, verdict: Verdict) -> list[Signed[Manifest]]:
    """The chain before this manifest, as far back as the verdict pooled rows from."""
    since = verdict.pooled_since
    return list(_chain_back_to(archive, manifest, since)) if since else []


def _newest_revisions(
    archive: Archive, manifest: Manifest, start: datetime
) -> Iterator[Signed[Manifest]]:
    """Of each window from `start` up to this one, the newest revision that was sealed before it."""
    seen = set()
    for earlier in _chain_back_to(archive, manifest, start):
        window = earlier.document.window
        if start <= window.start < manifest.window.start and window.start not in seen:
            seen.add(window.start)
            yield earlier


def _chain_back_to(
    archive: Archive, manifest: Manifest, start: datetime
) -> Iterator[Signed[Manifest]]:
    """The chain before this manifest, newest first, as far as the window that began at `start`."""
    later = manifest
    while later.sequence:
        earlier = archive.manifest(manifest.window.monitor, later.sequence - 1)
        if earlier.digest != later.previous:
            raise BadEvidence(f"window {later.sequence} does not follow the one stored before it")
        yield earlier
        later = earlier.document
        if later.window.revision == 0 and later.window.start <= start:
            return


def _verdict_at(
    archive: Archive, monitor: str, sequence: int, digest: str | None = None
) -> Signed[Verdict]:
    path = paths.verdict(monitor, sequence)
    signed = archive.get(path, Verdict, digest)
    if (signed.document.window.monitor, signed.document.sequence) != (monitor, sequence):
        raise BadEvidence(f"{path} was signed for another place in a chain")
    return signed
