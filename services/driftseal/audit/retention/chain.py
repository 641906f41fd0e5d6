"""A monitor's windows in order of time, listed from the database so that few need be read."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache, partial
from operator import attrgetter
from typing import NamedTuple

from sqlalchemy import Connection, select

from driftseal.contracts.errors import BadEvidence
from driftseal.infra.database.tables import verdicts, windows
from driftseal.infra.evidence import Archive, Signed, paths
from driftseal.infra.evidence.deletions import Deletions
from driftseal.infra.evidence.documents import Manifest

_CACHED_MANIFESTS = 64


class Revision(NamedTuple):
    sequence: int
    start: datetime
    end: datetime
    stored: int
    digest: str
    verdict: str | None  # its digest, once the database has it


@dataclass(eq=False, slots=True)
class ListedWindow:
    """A window is kept or deleted with all of its revisions."""

    start: datetime
    end: datetime
    revisions: list[Revision] = field(default_factory=list)  # oldest first

    @property
    def is_judged(self) -> bool:
        return all(revision.verdict for revision in self.revisions)

    @property
    def has_rows(self) -> bool:
        return any(revision.stored for revision in self.revisions)


def revisions_in_database(connection: Connection, monitor: str) -> list[Revision]:
    own = windows.c["sequence", "window_start", "window_end", "stored", "digest"]
    is_its_verdict = (verdicts.c.monitor == monitor) & (verdicts.c.sequence == windows.c.sequence)
    query = select(*own, verdicts.c.digest).outerjoin(verdicts, is_its_verdict)
    return list(map(Revision._make, connection.execute(query.where(windows.c.monitor == monitor))))


class ListedChain:
    """The windows that are not folded. Raises `BadEvidence` if one is unknown and unreadable."""

    def __init__(self, archive: Archive, monitor: str, in_database: Iterable[Revision]) -> None:
        self.archive = archive
        self.monitor = monitor
        self.deletions = Deletions.read(archive, monitor)
        self._read = lru_cache(_CACHED_MANIFESTS)(partial(archive.manifest, monitor))
        self._by_sequence: dict[int, ListedWindow] = {}
        by_start: dict[datetime, ListedWindow] = {}
        for revision in self._with_those_in_store(in_database):
            window = by_start.setdefault(revision.start, ListedWindow(revision.start, revision.end))
            window.revisions.append(revision)
            self._by_sequence[revision.sequence] = window
        self.windows = [by_start[start] for start in sorted(by_start)]

    def manifest(self, revision: Revision) -> Signed[Manifest]:
        """Raises `BadEvidence` unless the store has the one that the database lists."""
        signed = self._read(revision.sequence)
        window = signed.document.window
        is_same_time = (window.start, window.end) == (revision.start, revision.end)
        if signed.digest != revision.digest or not is_same_time:
            path = paths.manifest(self.monitor, revision.sequence)
            raise BadEvidence(f"{path} is not the one that the database holds")
        return signed

    def overlapping(self, since: datetime, until: datetime) -> list[ListedWindow]:
        first = bisect_right(self.windows, since, key=attrgetter("end"))
        return self.windows[first : bisect_left(self.windows, until, key=attrgetter("start"))]

    def first_sealed_before(
        self, moment: datetime | None, *, doubted_are_old: bool
    ) -> list[ListedWindow]:
        """Windows are first sealed in order, so a search reads few of them.

        One whose manifest cannot be read leaves those before it in doubt.
        """
        if moment is None:
            return []

        def is_young(window: ListedWindow) -> bool:
            try:
                return self.manifest(window.revisions[0]).document.sealed_at >= moment
            except BadEvidence:
                return not doubted_are_old

        return self.windows[: bisect_left(self.windows, True, key=is_young)]

    def with_revisions_between(self, first: int, last: int) -> set[ListedWindow]:
        """The windows that have any of these sequences."""
        return set(filter(None, map(self._by_sequence.get, range(first, last + 1))))

    def _with_those_in_store(self, in_database: Iterable[Revision]) -> list[Revision]:
        """The database may lag, or be refilling. What it lacks counts as not judged."""
        known = {revision.sequence: revision for revision in in_database}
        sequences = {*known, *self.archive.numbers(paths.manifests(self.monitor))}
        return [
            known.get(sequence) or self._from_store(sequence)
            for sequence in sorted(sequences)
            if not self.deletions.is_folded(sequence)
        ]

    def _from_store(self, sequence: int) -> Revision:
        signed = self._read(sequence)
        window = signed.document.window
        stored = signed.document.counts.stored
        return Revision(sequence, window.start, window.end, stored, signed.digest, verdict=None)
