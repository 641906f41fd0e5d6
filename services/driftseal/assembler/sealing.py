"""A closed window becomes Parquet files, then a signed manifest at the head of its monitor's chain."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import chain as concatenate

import pyarrow as pa

from driftseal.assembler.machine import Closing
from driftseal.assembler.merge import ordered_parts
from driftseal.contracts.documents import Counts, Manifest, Offsets, WindowId
from driftseal.contracts.errors import BadEvidence
from driftseal.contracts.time import to_datetime, to_instant
from driftseal.evidence import Archive, Signed, Signer, paths, sign
from driftseal.rows.order import RowDigest
from driftseal.rows.parquet import from_parquet, to_parquet


@dataclass(slots=True)
class Link:
    revision: int
    sequence: int
    digest: str


@dataclass(slots=True)
class Chain:
    length: int = 0
    head: str | None = None
    links: dict[int, Link] = field(default_factory=dict)  # each window's newest manifest, by its start
    stored: int = 0
    duplicate: int = 0

    def extend(self, signed: Signed[Manifest]) -> None:
        window = signed.document.window
        self.links[to_instant(window.start)] = Link(window.revision, self.length, signed.digest)
        self.length, self.head = self.length + 1, signed.digest

    def forget(self, closed_until: int, amendable: Collection[int]) -> None:
        self.links = {start: link for start, link in self.links.items() if start >= closed_until or start in amendable}


class Sealer:
    def __init__(self, archive: Archive, signer: Signer, partition: int) -> None:
        self._archive, self._signer, self._partition = archive, signer, partition

    def seal(self, closing: Closing, rows: Iterator[pa.Table], chain: Chain, offset: int) -> list[Signed[Manifest]]:
        """The manifests to publish: this window's, after any that an earlier run stored ahead of it."""
        link = chain.links.get(closing.start)
        earlier = None
        if link and closing.revision:
            earlier = self._archive.get(paths.manifest(closing.monitor, link.sequence), Manifest, link.digest).document
        manifest = self._write_rows(closing, rows, earlier, offset)
        added = manifest.counts.stored - (earlier.counts.stored if earlier else 0)
        chain.stored += added
        chain.duplicate += closing.rows - added

        # A rival, or this partition's owner before a crash, may have been here first. What is stored stands.
        published = []
        while (link := chain.links.get(closing.start)) is None or link.revision < closing.revision:
            mine = sign(manifest.model_copy(update={"sequence": chain.length, "previous": chain.head}), self._signer)
            published.append(self._archive.put(paths.manifest(closing.monitor, chain.length), mine))
            _require_link(published[-1].document, mine.document)
            chain.extend(published[-1])
        return published

    def _write_rows(
        self, closing: Closing, rows: Iterator[pa.Table], earlier: Manifest | None, offset: int
    ) -> Manifest:
        sealed = (from_parquet(self._archive.get_file(file)) for file in (earlier.files if earlier else []))
        files, digest, stored = [], RowDigest(), 0
        for part in ordered_parts(concatenate(sealed, rows)):
            files.append(self._archive.put_file(paths.window_rows(closing.monitor), ".parquet", to_parquet(part)))
            digest.update(part)
            stored += part.num_rows
        before = earlier.counts if earlier else Counts()
        return Manifest(
            window=WindowId(
                monitor=closing.monitor,
                start=to_datetime(closing.start),
                end=to_datetime(closing.end),
                revision=closing.revision,
            ),
            sequence=0,
            previous=None,
            policy=closing.policy,
            files=files,
            row_digest=digest.hexdigest(),
            counts=Counts(
                received=before.received + closing.rows + sum(closing.rejected.values()) + closing.too_late,
                stored=stored,
                duplicate=before.stored + before.duplicate + closing.rows - stored,
                rejected=Counter(before.rejected) + Counter(closing.rejected),
                too_late=before.too_late + closing.too_late,
                lost=closing.lost,
            ),
            attestation=closing.attestation,
            offsets=Offsets(
                partition=self._partition, first=closing.first_offset, last=closing.last_offset, closed_at=offset
            ),
        )


def _require_link(stored: Manifest, mine: Manifest) -> None:
    if (stored.window.monitor, stored.sequence, stored.previous) != (mine.window.monitor, mine.sequence, mine.previous):
        raise BadEvidence(f"{paths.manifest(mine.window.monitor, mine.sequence)} does not continue its monitor's chain")
