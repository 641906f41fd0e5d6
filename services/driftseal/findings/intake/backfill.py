"""Finds documents that are in the evidence store but not in the database.

The topics' retention may have deleted them unread, or a restore may have lost them.
"""

import logging
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from itertools import count, takewhile
from typing import Any

from sqlalchemy import func, select

from driftseal.contracts.errors import BadEvidence, Unavailable
from driftseal.contracts.names import is_monitor_name
from driftseal.infra.database import Database
from driftseal.infra.database.sealed import PATHS, TABLES, SealedKind
from driftseal.infra.database.summaries import summary_link
from driftseal.infra.database.tables import monitors
from driftseal.infra.evidence import Archive, Signed, paths
from driftseal.infra.evidence.deletions import newest_summary
from driftseal.infra.evidence.documents import Manifest, Verdict

log = logging.getLogger(__name__)

_FOLDERS = {Manifest: paths.manifests, Verdict: paths.verdicts}
_ROUND_SECONDS = 600
_RETRY_SECONDS = 10


class Backfill:
    """`before` fills the gap that a record reveals. `sweep` finds what no later record reveals."""

    def __init__(self, archive: Archive, database: Database) -> None:
        self._archive = archive
        self._database = database
        # By kind and monitor, so that a record that comes in order costs no query.
        self._next_sequences: dict[tuple[SealedKind, str], int] = {}
        self._round: Iterator[Signed[Any] | None] | None = None
        self._next_round_at = 0.0
        self._trust_edition: object = None  # when the last round began
        self._has_searched_holes = False
        self.is_refilling = False

    def refill(self) -> None:
        """Makes the next sweep start a full round, because the database has lost rows."""
        self._next_sequences.clear()
        self._trust_edition = None
        self.is_refilling = True

    def before(self, signed: Signed[Any]) -> Iterator[Signed[Any]]:
        """The documents of this one's kind and monitor that should have come before it."""
        document = signed.document
        if not isinstance(document, Manifest | Verdict):
            return
        kind = type(document)
        monitor = document.window.monitor
        expected = self._next_sequences.get((kind, monitor), 0)
        if document.sequence > expected:
            expected = max(expected, self._next_in_database(kind, monitor))
        if document.sequence > expected:
            gap = range(expected, document.sequence)
            in_store = self._sequences_in_store(kind, monitor)
            yield from self._load(kind, monitor, [number for number in in_store if number in gap])
        self._next_sequences[kind, monitor] = max(expected, document.sequence + 1)

    def sweep(self, seconds: float) -> Iterator[Signed[Any]]:
        """Goes on with a round of all monitors for about that long, and yields what is missing."""
        started = time.monotonic()
        try:
            self._start_round_if_due(started)
            for signed in self._round or ():
                if signed:
                    yield signed
                if time.monotonic() - started >= seconds:
                    return
        except Unavailable as error:
            # Not raised: the topics must still be read, and overdue results reported.
            log.warning("cannot look for missed results until the next round: %s", error)
            self._next_round_at = min(self._next_round_at, started + _RETRY_SECONDS)
            self.is_refilling = False
        self._round = None

    def _start_round_if_due(self, now: float) -> None:
        edition = self._archive.trust.edition()
        if edition != self._trust_edition:  # documents that were refused may be trusted now
            self._trust_edition = edition
            self._has_searched_holes = False
            self._round = None
            self._next_round_at = now
        if self._round is None and now >= self._next_round_at:
            self._round = self._new_round()
            self._next_round_at = now + _ROUND_SECONDS

    def _new_round(self) -> Iterator[Signed[Any] | None]:
        """Yields None after each monitor, so that a sweep can pause though nothing is missing."""
        for monitor in filter(is_monitor_name, self._archive.monitors()):
            yield from self._missing_policy(monitor)
            folded = yield from self._missing_summary(monitor)
            for kind in TABLES:
                yield from self._missing_documents(kind, monitor, folded)
            yield None
        self._has_searched_holes = True
        self.is_refilling = False

    def _missing_policy(self, monitor: str) -> Iterator[Signed[Any]]:
        """The newest window's policy. A newer one in the store may never have taken effect.

        A stop has no window to show that it did, so it is taken as it stands.
        """
        with self._database.reading() as connection:
            known = connection.scalar(select(monitors.c.policy_version).filter_by(name=monitor))
        if self._archive.newest_version(monitor) <= (known or 0):
            return
        with suppress(BadEvidence):
            published = self._archive.newest_policy(monitor)
            if published.document.policy.stopped:
                yield published
                return
        sequences = self._sequences_in_store(Manifest, monitor)
        if sequences:
            with suppress(BadEvidence):
                newest = self._archive.manifest(monitor, sequences[-1])
                yield self._archive.policy(monitor, newest.document.policy)

    def _missing_summary(self, monitor: str) -> Generator[Signed[Any], None, list[range]]:
        """Returns the sequences that retention has folded."""
        summary = None
        with suppress(BadEvidence):
            summary = newest_summary(self._archive, monitor)
        if summary is None:
            return []
        with self._database.reading() as connection:
            known = summary_link(connection, monitor)
        if known.number < summary.document.number:
            yield summary
        return [range(stretch.first, stretch.last + 1) for stretch in summary.document.stretches]

    def _missing_documents(
        self, kind: SealedKind, monitor: str, folded: list[range]
    ) -> Iterator[Signed[Any]]:
        def is_in_store(sequence: int) -> bool:
            return bool(self._archive.store.read(PATHS[kind](monitor, sequence)))

        after_stored = self._next_in_database(kind, monitor)
        first_new = max([after_stored, *(stretch.stop for stretch in folded)])
        # Only an earlier release or an untrusted key leaves holes, so one search is enough.
        if not self._has_searched_holes or first_new > after_stored:
            holes = self._holes(kind, monitor, first_new, sum(map(len, folded)))
            yield from self._load(kind, monitor, holes)
        yield from self._load(kind, monitor, takewhile(is_in_store, count(first_new)))

    def _next_in_database(self, kind: SealedKind, monitor: str) -> int:
        query = select(func.max(TABLES[kind].c.sequence)).filter_by(monitor=monitor)
        with self._database.reading() as connection:
            last = connection.scalar(query)
        return 0 if last is None else int(last) + 1

    def _holes(self, kind: SealedKind, monitor: str, end: int, folded_count: int) -> list[int]:
        """The sequences below `end` that the store has and the database lacks."""
        column = TABLES[kind].c.sequence
        with self._database.reading() as connection:
            row_count = connection.scalar(select(func.count(column)).filter_by(monitor=monitor))
            if row_count == end - folded_count:
                return []
            in_database = set(connection.scalars(select(column).filter_by(monitor=monitor)))
        in_store = self._sequences_in_store(kind, monitor)
        return [number for number in in_store if number < end and number not in in_database]

    def _sequences_in_store(self, kind: SealedKind, monitor: str) -> list[int]:
        return self._archive.numbers(_FOLDERS[kind](monitor))

    def _load(
        self, kind: SealedKind, monitor: str, sequences: Iterable[int]
    ) -> Iterator[Signed[Any]]:
        for sequence in sequences:
            with suppress(BadEvidence):  # `driftseal verify` reports it
                manifest = self._archive.manifest(monitor, sequence)
                signed = manifest if kind is Manifest else self._archive.verdict(manifest)
                if signed:
                    yield signed
