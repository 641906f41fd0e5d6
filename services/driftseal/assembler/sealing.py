"""A closed window becomes Parquet files, then a signed manifest at the head of its monitor's chain."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain as concatenate
from itertools import zip_longest

import pyarrow as pa

from driftseal.assembler.chain import UNREADABLE, Chain, Fates, Link
from driftseal.assembler.machine import ActivePolicy, ClosedWindow, PossibleLoss, Step, StoredWindow
from driftseal.assembler.merge import ordered_parts
from driftseal.contracts.errors import BadEvidence
from driftseal.contracts.time import to_datetime, to_instant
from driftseal.contracts.windows import Counts, WindowId
from driftseal.infra.evidence import Archive, Signed, Signer, paths, sign
from driftseal.infra.evidence.archive import named_file
from driftseal.infra.evidence.documents import File, Manifest, Offsets
from driftseal.rows.order import RowDigest
from driftseal.rows.parquet import from_parquet, to_parquet
from driftseal.rows.repeats import REUSED_ID, drop_repeats

log = logging.getLogger(__name__)

_WAVE = 128
_UNSTORED_BYTES = 8 * 2**20


class Diverged(Exception):
    """The store holds a true manifest that this state does not lead to: its records are gone from the log."""


def waves(closings: list[ClosedWindow]) -> Iterator[list[ClosedWindow]]:
    """Windows of different monitors, whose waits on the store can overlap. Each monitor's keep their order."""
    by_monitor: dict[str, list[ClosedWindow]] = {}
    for closing in closings:
        by_monitor.setdefault(closing.monitor, []).append(closing)
    for turn in zip_longest(*by_monitor.values()):
        ready = list(filter(None, turn))
        yield from (ready[start : start + _WAVE] for start in range(0, len(ready), _WAVE))


class Sealer:
    def __init__(
        self,
        archive: Archive,
        signer: Signer,
        partition: int,
        publish: Callable[[str, bytes], None],
    ) -> None:
        self._archive, self._signer, self._partition, self._publish = (
            archive,
            signer,
            partition,
            publish,
        )
        self._unstored: dict[str, bytes] = {}

    def seal(
        self,
        wave: list[ClosedWindow],
        rows: list[Iterator[pa.Table]],
        chains: dict[str, Chain],
        step: Step,
    ) -> None:
        """A rival, or this partition's owner before a crash, may have been here first. What is stored stands."""
        unplaced = {
            closing.monitor: self._write_rows(
                closing, its_rows, chains[closing.monitor].links.get(closing.start), step
            )
            for closing, its_rows in zip(wave, rows, strict=True)
        }
        self._store_files()
        while unplaced:
            mine = {
                monitor: self._sign(manifest, chains[monitor])
                for monitor, manifest in unplaced.items()
            }
            places = {
                paths.manifest(monitor, chains[monitor].length): each.data
                for monitor, each in mine.items()
            }
            for (monitor, signed), created in zip(
                mine.items(), self._archive.create_all(places), strict=True
            ):
                if stored := signed if created else self._next(monitor, chains[monitor]):
                    files = unplaced.pop(monitor).files
                    # Parquet bytes depend on the library's version and on where the checkpoints fell.
                    if (
                        not created
                        and stored.document.model_copy(update={"files": files}) != signed.document
                    ):
                        raise Diverged
                    self._extend(chains[monitor], stored)

    def _sign(self, manifest: Manifest, chain: Chain) -> Signed[Manifest]:
        return sign(
            manifest.model_copy(update={"sequence": chain.length, "previous": chain.head}),
            self._signer,
        )

    def _queue_file(self, closing: ClosedWindow, data: bytes) -> File:
        prefix = paths.rows_prefix(to_datetime(closing.start))
        file = named_file(paths.window_rows(closing.monitor), ".parquet", data, prefix)
        self._unstored[file.path] = data
        if sum(map(len, self._unstored.values())) >= _UNSTORED_BYTES:
            self._store_files()
        return file

    def _store_files(self) -> None:
        self._archive.create_all(self._unstored)
        self._unstored.clear()

    def is_behind(self, monitor: str, chain: Chain, offset: int) -> bool:
        """Whether the store has a manifest beyond the chain's head that was sealed before this offset."""
        with suppress(BadEvidence):
            return self._archive.manifest(monitor, chain.length).document.offsets.closed_at < offset
        return False

    def adopt(self, monitor: str, chain: Chain) -> Iterator[StoredWindow]:
        """Extends the chain by each stored manifest beyond its head."""
        while self._archive.store.read(paths.manifest(monitor, chain.length)) is not None:
            if stored := self._next(monitor, chain):
                self._recall(stored.document.window, chain)
                before = sum(chain.fates)
                self._extend(chain, stored)
                yield self._as_event(stored.document, sum(chain.fates) - before)

    def _as_event(self, manifest: Manifest, rows: int) -> StoredWindow:
        window, attestation, terms = manifest.window, manifest.attestation, None
        with suppress(BadEvidence):
            terms = ActivePolicy.of(
                manifest.policy,
                self._archive.policy(window.monitor, manifest.policy).document.policy,
            )
        place = window.monitor, to_instant(window.start), to_instant(window.end), window.revision
        doubt = PossibleLoss(
            manifest.counts.lost,
            attestation.timed_out,
            attestation.offsets_lost,
            attestation.lost_at_least,
        )
        return StoredWindow(
            *place, manifest.policy, terms, rows, attestation.unnumbered_rows, doubt
        )

    def _extend(self, chain: Chain, signed: Signed[Manifest]) -> None:
        chain.extend(signed)
        self._publish(signed.document.window.monitor, signed.data)

    def _next(self, monitor: str, chain: Chain) -> Signed[Manifest] | None:
        """What lies in the chain's next place. The chain steps over a forgery, which must not blind its monitor."""
        path = paths.manifest(monitor, chain.length)
        try:
            stored = self._archive.manifest(monitor, chain.length)
            if stored.document.previous != chain.head:
                raise BadEvidence(f"{path} does not continue its monitor's chain")
        except BadEvidence as error:
            self._report(monitor, error)
            chain.length += 1
            return None
        return stored

    def _report(self, monitor: str, error: BadEvidence) -> None:
        log.error("%s", error)
        self._publish(
            monitor, str(error).encode()
        )  # any unsigned record among the windows opens an `evidence` case

    def _recall(self, window: WindowId, chain: Chain) -> None:
        """Finds the revision before this one, if this state has forgotten it."""
        start, sequence = to_instant(window.start), chain.length
        while window.revision and start not in chain.links and (sequence := sequence - 1) >= 0:
            try:
                earlier = self._archive.manifest(window.monitor, sequence)
            except BadEvidence:
                continue
            if earlier.document.window.start == window.start:
                chain.links[start] = Link(
                    sequence, earlier.digest, Fates.of(earlier.document.counts)
                )

    def _earlier(self, monitor: str, link: Link | None) -> tuple[Counts, list[File]]:
        if link is None:
            return Counts(), []
        try:
            earlier = self._archive.get(
                paths.manifest(monitor, link.sequence), Manifest, link.digest
            ).document
        except BadEvidence as error:
            self._report(monitor, error)
            return link.fates.counts(), []
        return earlier.counts, earlier.files

    def _sealed_rows(self, monitor: str, files: list[File]) -> Iterator[pa.Table]:
        for file in files:
            try:
                yield from_parquet(self._archive.get_file(file))
            except BadEvidence as error:
                self._report(monitor, error)

    def _write_rows(
        self, closing: ClosedWindow, rows: Iterator[pa.Table], link: Link | None, step: Step
    ) -> Manifest:
        start, end = to_datetime(closing.start), to_datetime(closing.end)
        before, earlier_files = self._earlier(closing.monitor, link)
        files, digest, read, stored = [], RowDigest(), 0, 0

        reused = 0

        def counted(piece: pa.Table) -> pa.Table:
            nonlocal read
            read += piece.num_rows
            return piece

        for part in ordered_parts(
            map(counted, concatenate(self._sealed_rows(closing.monitor, earlier_files), rows))
        ):
            distinct = drop_repeats(part)
            files.append(self._queue_file(closing, to_parquet(distinct.rows)))
            digest.update(distinct.rows)
            stored += distinct.rows.num_rows
            reused += distinct.reused_id
        rejected = Counter(before.rejected) + Counter(
            closing.rejected | {UNREADABLE: before.stored + closing.rows - read, REUSED_ID: reused}
        )
        damage = {"completeness": "INCOMPLETE"} if UNREADABLE in rejected else {}
        return Manifest(
            window=WindowId(
                monitor=closing.monitor, start=start, end=end, revision=closing.revision
            ),
            sequence=0,
            previous=None,
            policy=closing.policy,
            files=files,
            row_digest=digest.hexdigest(),
            counts=Counts(
                received=before.received
                + closing.rows
                + sum(closing.rejected.values())
                + closing.too_late,
                stored=stored,
                duplicate=before.duplicate + read - stored - reused,
                rejected=rejected,
                too_late=before.too_late + closing.too_late,
                lost=closing.lost,
            ),
            attestation=closing.attestation.model_copy(update=damage),
            offsets=Offsets(
                partition=self._partition,
                first=closing.first_offset,
                last=closing.last_offset,
                closed_at=step.next_offset - 1,
            ),
            sealed_at=to_datetime(step.time),
        )
