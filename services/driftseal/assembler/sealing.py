"""Turns a closed window into Parquet files, and a signed manifest at the head of its chain."""

import itertools
import logging
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import pyarrow as pa

from driftseal.assembler.chain import UNREADABLE, Chain, Link, Outcomes
from driftseal.assembler.machine import ActivePolicy, ClosedWindow, PossibleLoss, Step, StoredWindow
from driftseal.assembler.merge import ordered_parts
from driftseal.contracts.errors import BadEvidence
from driftseal.contracts.time import to_datetime, to_instant
from driftseal.contracts.windows import Counts, WindowId
from driftseal.infra.evidence import Archive, Signed, Signer, paths, sign
from driftseal.infra.evidence.archive import named_file
from driftseal.infra.evidence.deletions import Deletions, newest_summary
from driftseal.infra.evidence.documents import File, Manifest, Offsets
from driftseal.rows.order import RowDigest
from driftseal.rows.parquet import from_parquet, to_parquet
from driftseal.rows.repeats import REUSED_ID, drop_repeats

log = logging.getLogger(__name__)

_WINDOWS_PER_WAVE = 128
_MOST_QUEUED_BYTES = 8 * 2**20


class Diverged(Exception):
    """The store has a true manifest that this state does not lead to, as its records are gone."""


def waves(closed: list[ClosedWindow]) -> Iterator[list[ClosedWindow]]:
    """Groups of windows that can be written at the same time.

    A wave has at most one window of each monitor, and a monitor's windows keep their order.
    """
    by_monitor: defaultdict[str, list[ClosedWindow]] = defaultdict(list)
    for window in closed:
        by_monitor[window.monitor].append(window)
    for one_of_each in itertools.zip_longest(*by_monitor.values()):
        ready = [window for window in one_of_each if window]
        for first in range(0, len(ready), _WINDOWS_PER_WAVE):
            yield ready[first : first + _WINDOWS_PER_WAVE]


@dataclass
class _WrittenRows:
    files: list[File] = field(default_factory=list)
    digest: RowDigest = field(default_factory=RowDigest)
    read: int = 0
    stored: int = 0
    reused_id: int = 0


class Sealer:
    """`publish` takes a monitor and a record for the windows topic."""

    def __init__(
        self,
        archive: Archive,
        signer: Signer,
        partition: int,
        publish: Callable[[str, bytes], None],
    ) -> None:
        self._archive = archive
        self._signer = signer
        self._partition = partition
        self._publish = publish
        self._queued_files: dict[str, bytes] = {}  # by path

    # Sealing

    def seal(
        self,
        wave: list[ClosedWindow],
        rows: list[Iterator[pa.Table]],
        chains: dict[str, Chain],
        step: Step,
    ) -> None:
        """Stores and publishes each window, and extends its chain.

        A manifest that a rival or an earlier run stored is used in place of this one's.
        Raises `Diverged` if the two disagree.
        """
        pending = {}
        for window, its_rows in zip(wave, rows, strict=True):
            link = chains[window.monitor].links.get(window.start)
            pending[window.monitor] = self._draft_manifest(window, its_rows, link, step)
        self._store_queued_files()
        while pending:
            pending = self._store_manifests(pending, chains)

    def _store_manifests(
        self, drafts: dict[str, Manifest], chains: dict[str, Chain]
    ) -> dict[str, Manifest]:
        """Returns the drafts whose place held a forgery. They are to try the next place."""
        signed = {}
        by_path = {}
        for monitor, draft in drafts.items():
            chain = chains[monitor]
            linked = draft.model_copy(update={"sequence": chain.length, "previous": chain.head})
            signed[monitor] = sign(linked, self._signer)
            by_path[paths.manifest(monitor, chain.length)] = signed[monitor].data
        created = self._archive.create_all(by_path)

        displaced = {}
        for (monitor, mine), was_created in zip(signed.items(), created, strict=True):
            chain = chains[monitor]
            if was_created:
                self._extend(chain, mine)
                continue
            stored = self._read_next(monitor, chain)
            if stored is None:
                displaced[monitor] = drafts[monitor]
            elif _agree(stored.document, mine.document):
                self._extend(chain, stored)
            else:
                raise Diverged
        return displaced

    def _draft_manifest(
        self, window: ClosedWindow, rows: Iterator[pa.Table], link: Link | None, step: Step
    ) -> Manifest:
        """Queues the window's files. The draft has no place in a chain yet."""
        earlier_counts, earlier_files = self._earlier_revision(window.monitor, link)
        earlier_rows = self._sealed_rows(window.monitor, earlier_files)
        written = self._write_rows(window, itertools.chain(earlier_rows, rows))
        counts = _counts(window, earlier_counts, written)
        attestation = window.attestation
        if UNREADABLE in counts.rejected:
            attestation = attestation.model_copy(update={"completeness": "INCOMPLETE"})
        return Manifest(
            window=WindowId(
                monitor=window.monitor,
                start=to_datetime(window.start),
                end=to_datetime(window.end),
                revision=window.revision,
            ),
            sequence=0,
            previous=None,
            policy=window.policy,
            files=written.files,
            row_digest=written.digest.hexdigest(),
            counts=counts,
            attestation=attestation,
            offsets=Offsets(
                partition=self._partition,
                first=window.first_offset,
                last=window.last_offset,
                closed_at=step.next_offset - 1,
            ),
            sealed_at=to_datetime(step.time),
        )

    def _earlier_revision(self, monitor: str, link: Link | None) -> tuple[Counts, list[File]]:
        if link is None:
            return Counts(), []
        path = paths.manifest(monitor, link.sequence)
        try:
            earlier = self._archive.get(path, Manifest, link.digest).document
        except BadEvidence as error:
            self._report(monitor, error)
            return link.outcomes.counts(), []
        return earlier.counts, earlier.files

    def _sealed_rows(self, monitor: str, files: list[File]) -> Iterator[pa.Table]:
        for file in files:
            try:
                yield from_parquet(self._archive.get_file(file))
            except BadEvidence as error:
                self._report(monitor, error)

    def _write_rows(self, window: ClosedWindow, pieces: Iterator[pa.Table]) -> _WrittenRows:
        written = _WrittenRows()
        for part in ordered_parts(pieces):
            distinct = drop_repeats(part)
            written.files.append(self._queue_file(window, to_parquet(distinct.rows)))
            written.digest.update(distinct.rows)
            written.read += part.num_rows
            written.stored += distinct.rows.num_rows
            written.reused_id += distinct.reused_id
        return written

    def _queue_file(self, window: ClosedWindow, data: bytes) -> File:
        prefix = paths.rows_prefix(to_datetime(window.start))
        file = named_file(paths.window_rows(window.monitor), ".parquet", data, prefix)
        self._queued_files[file.path] = data
        if sum(map(len, self._queued_files.values())) >= _MOST_QUEUED_BYTES:
            self._store_queued_files()
        return file

    def _store_queued_files(self) -> None:
        self._archive.create_all(self._queued_files)
        self._queued_files.clear()

    # Catching up with the store

    def is_behind(self, monitor: str, chain: Chain, offset: int) -> bool:
        """Whether the store has a manifest beyond the chain's head, sealed before this offset."""
        try:
            following = self._archive.manifest(monitor, chain.length).document
        except BadEvidence:
            return False
        return following.offsets.closed_at < offset

    def is_behind_retention(self, monitor: str, chain: Chain) -> bool:
        """Whether windows beyond the chain's head are folded. They must not be sealed again."""
        return any(stretch.last >= chain.length for stretch in self._deletions(monitor).stretches)

    def adopt(self, monitor: str, chain: Chain) -> Iterator[StoredWindow]:
        """Extends the chain by each stored manifest beyond its head, and over what is folded."""
        deletions = self._deletions(monitor)
        for stretch in deletions.stretches:
            if stretch.last >= chain.length:
                yield from self._adopt_until(stretch.first, monitor, chain, deletions)
                chain.length = stretch.last + 1
                chain.head = stretch.head
        yield from self._adopt_until(sys.maxsize, monitor, chain, deletions)

    def _deletions(self, monitor: str) -> Deletions:
        try:
            return Deletions(summary=newest_summary(self._archive, monitor))
        except BadEvidence as error:
            log.error("%s", error)
            return Deletions()

    def _adopt_until(
        self, end: int, monitor: str, chain: Chain, deletions: Deletions
    ) -> Iterator[StoredWindow]:
        store = self._archive.store
        while chain.length < end and store.read(paths.manifest(monitor, chain.length)) is not None:
            stored = self._read_next(monitor, chain)
            if stored is None:
                continue
            if deletions.has_passed(stored.document.window.start):  # so it must not be amended
                chain.length += 1
                chain.head = stored.digest
                continue
            self._recall_earlier_revision(stored.document.window, chain)
            rows_before = sum(chain.outcomes)
            self._extend(chain, stored)
            yield self._as_stored_window(stored.document, sum(chain.outcomes) - rows_before)

    def _recall_earlier_revision(self, window: WindowId, chain: Chain) -> None:
        """Finds the revision before this one, if this state has forgotten it."""
        start = to_instant(window.start)
        if not window.revision or start in chain.links:
            return
        for sequence in reversed(range(chain.length)):
            try:
                earlier = self._archive.manifest(window.monitor, sequence)
            except BadEvidence:
                continue
            if earlier.document.window.start == window.start:
                outcomes = Outcomes.of(earlier.document.counts)
                chain.links[start] = Link(sequence, earlier.digest, outcomes)
                return

    def _as_stored_window(self, manifest: Manifest, added_rows: int) -> StoredWindow:
        window = manifest.window
        attestation = manifest.attestation
        policy = None
        with suppress(BadEvidence):
            published = self._archive.policy(window.monitor, manifest.policy).document
            policy = ActivePolicy.of(manifest.policy, published.policy)
        return StoredWindow(
            monitor=window.monitor,
            start=to_instant(window.start),
            end=to_instant(window.end),
            revision=window.revision,
            policy_digest=manifest.policy,
            policy=policy,
            added_rows=added_rows,
            unnumbered_rows=attestation.unnumbered_rows,
            loss=PossibleLoss(
                lost=manifest.counts.lost,
                timed_out=attestation.timed_out,
                offsets_lost=attestation.offsets_lost,
                lost_at_least=attestation.lost_at_least,
            ),
        )

    # The chain

    def _extend(self, chain: Chain, signed: Signed[Manifest]) -> None:
        chain.extend(signed)
        self._publish(signed.document.window.monitor, signed.data)

    def _read_next(self, monitor: str, chain: Chain) -> Signed[Manifest] | None:
        """The manifest in the chain's next place.

        None for a forgery. The chain steps over it, so that it cannot stop the monitor.
        """
        try:
            stored = self._archive.manifest(monitor, chain.length)
            if stored.document.previous != chain.head:
                path = paths.manifest(monitor, chain.length)
                raise BadEvidence(f"{path} does not continue its monitor's chain")
        except BadEvidence as error:
            self._report(monitor, error)
            chain.length += 1
            return None
        return stored

    def _report(self, monitor: str, error: BadEvidence) -> None:
        """Any unsigned record in the windows topic opens an `evidence` case."""
        log.error("%s", error)
        self._publish(monitor, str(error).encode())


def _agree(stored: Manifest, mine: Manifest) -> bool:
    """Files may differ: their bytes depend on Arrow's version, and on where checkpoints fell."""
    return stored.model_copy(update={"files": mine.files}) == mine


def _counts(window: ClosedWindow, earlier: Counts, written: _WrittenRows) -> Counts:
    """Those of the revision before, with what has come since."""
    unreadable = earlier.stored + window.rows - written.read
    newly_rejected = window.rejected | {UNREADABLE: unreadable, REUSED_ID: written.reused_id}
    newly_received = window.rows + sum(window.rejected.values()) + window.too_late
    new_duplicates = written.read - written.stored - written.reused_id
    return Counts(
        received=earlier.received + newly_received,
        stored=written.stored,
        duplicate=earlier.duplicate + new_duplicates,
        rejected=Counter(earlier.rejected) + Counter(newly_rejected),  # which drops the zeros
        too_late=earlier.too_late + window.too_late,
        lost=window.lost,
    )
