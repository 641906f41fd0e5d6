"""The rows of open windows: recent ones in memory, older ones in spill files."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import pyarrow as pa

from driftseal.assembler.decode import Decoded
from driftseal.assembler.machine import Placement
from driftseal.assembler.recent_rows import PackedSlice, Passage, RecentRows, passages, width
from driftseal.contracts.canonical import sha256
from driftseal.contracts.errors import BadEvidence
from driftseal.infra.evidence import Archive
from driftseal.infra.evidence.documents import File
from driftseal.infra.evidence.overlap import overlapped
from driftseal.rows.batches.unpacking import BatchRows
from driftseal.rows.layout import concat_rows
from driftseal.rows.packing import pack

log = logging.getLogger(__name__)

# What the objects themselves cost, however few their rows.
_TABLE_BYTES = 8_000
_SLICE_BYTES = 200

_CELL_BYTES = 8
_READ_AHEAD_BYTES = 64 * 2**20
_FILE_BYTES = 16 * 2**20

# Small pieces are merged, or a long window would keep a piece for each checkpoint.
_PIECES_PER_MERGE = 8
_LARGEST_MERGE_BYTES = 2**20

_NO_ENVELOPES = pa.table({})


class Piece(NamedTuple):
    """One window's part of a spill file: an Arrow stream."""

    path: str
    start: int
    size: int
    sha256: str
    merges: int  # how often its rows have been merged


@dataclass(slots=True)
class Spilled:
    """What one window has in spill files."""

    since_offset: int  # no row of this window was read before it
    pieces: list[Piece] = field(default_factory=list)


class _UnwrittenPiece(NamedTuple):
    window: Spilled
    rows: pa.Table
    merges: int


WindowKey = tuple[str, int]  # monitor and start
SpillIndex = dict[str, dict[int, Spilled]]  # by monitor and window start


class RowBuffer:
    """It keeps `spilled` up to date. `require_newest` raises if a rival has taken over."""

    def __init__(
        self, archive: Archive, spilled: SpillIndex, require_newest: Callable[[], None]
    ) -> None:
        self._archive = archive
        self._spilled = spilled
        self._require_newest = require_newest
        self._recent: dict[WindowKey, RecentRows] = {}
        self._prefetched: dict[Piece, bytes | None] = {}

    def add(self, placements: list[Placement], decoded: Decoded) -> int:
        """Returns the bytes that these rows take, now or once they are spilled."""
        placed: list[Passage] = []
        cells = 0
        for placement in placements:
            placed += passages(placement, decoded.row_places[placement.monitor])
            cells += len(placement.positions) * width(placement.layout)
        picks = [(each.placement.layout, each.members) for each in placed if each.batch is None]
        packed = pack(decoded.envelopes, picks) if picks else _NO_ENVELOPES

        first_row = 0
        for (monitor, start, layout, _), batch, members in placed:
            if (monitor, start) not in self._recent:
                self._recent[monitor, start] = RecentRows(layout, [])
            slices = self._recent[monitor, start].slices
            if batch is None:
                slices.append(PackedSlice(packed, first_row, len(members)))
                first_row += len(members)
            else:
                slices.append(BatchRows.at(batch, members))
        held_bytes: int = packed.get_total_buffer_size() + decoded.batch_bytes
        return max(held_bytes, _CELL_BYTES * cells) + _TABLE_BYTES + _SLICE_BYTES * len(placed)

    def drop(self, window: WindowKey) -> tuple[list[Piece], Iterator[pa.Table]]:
        """Forgets a window. Returns its spilled pieces, and the rows that came after them."""
        monitor, start = window
        spilled = self._spilled.get(monitor, {}).pop(start, None)
        pieces = spilled.pieces if spilled else []
        recent = self._recent.pop(window, None)
        if recent is None:
            return pieces, iter(())
        return pieces, recent.unpacked()

    def release(self, windows: list[WindowKey]) -> list[Iterator[pa.Table]]:
        """Forgets these windows, and returns the rows of each, oldest first."""
        held = [self.drop(window) for window in windows]
        self._prefetch(chain.from_iterable(pieces for pieces, _ in held))
        return [chain(self._read(pieces), recent) for pieces, recent in held]

    def spill(self, folder: str, since_offset: int, offset: int) -> None:
        """Writes out the rows in memory, which were read between these offsets."""
        unwritten = self._drain(since_offset)
        for first in unwritten:
            self._spill_one_file(f"{folder}/{offset:020}", chain([first], unwritten))

    def _prefetch(self, pieces: Iterable[Piece]) -> None:
        """Fetches together as many as there is room for. The others are read one at a time."""
        chosen = []
        size = 0
        for piece in pieces:
            size += piece.size
            if size > _READ_AHEAD_BYTES:
                break
            chosen.append(piece)
        contents = overlapped(self._archive.store, self._fetch, chosen)
        self._prefetched = dict(zip(chosen, contents, strict=True))

    def _read(self, pieces: Iterable[Piece]) -> Iterator[pa.Table]:
        for piece in pieces:
            if piece in self._prefetched:
                data = self._prefetched.pop(piece)
            else:
                data = self._fetch(piece)
            if data:
                yield pa.ipc.open_stream(data).read_all()

    def _fetch(self, piece: Piece) -> bytes | None:
        """None for one that is gone or changed. The manifest counts its rows as unreadable."""
        file = File(path=piece.path, sha256=piece.sha256, size=piece.size)
        try:
            return self._archive.get_file(file, piece.start)
        except BadEvidence as error:
            self._require_newest()  # a rival that is ahead deletes the spills that it has sealed
            log.error("%s", error)
            return None

    def _spill_one_file(self, prefix: str, unwritten: Iterator[_UnwrittenPiece]) -> None:
        """Takes pieces until the file is full."""
        sink = pa.BufferOutputStream()
        spans = []
        for window, rows, merges in unwritten:
            start = sink.tell()
            with pa.ipc.new_stream(sink, rows.schema) as stream:
                stream.write_table(rows)
            spans.append((window, start, sink.tell(), merges))
            if sink.tell() >= _FILE_BYTES:
                break
        data = memoryview(sink.getvalue())
        digests = [sha256(data[start:stop]) for _, start, stop, _ in spans]
        file_digest = sha256("".join(digests).encode())
        path = f"{prefix}-{file_digest[:32]}.arrows"
        self._archive.store.create(path, data)
        for (window, start, stop, merges), digest in zip(spans, digests, strict=True):
            window.pieces.append(Piece(path, start, stop - start, digest, merges))

    def _drain(self, since_offset: int) -> Iterator[_UnwrittenPiece]:
        """Empties the memory. Where a window's small pieces are due, its rows merge with them."""
        plans = []
        to_merge: list[Piece] = []
        merged_bytes = 0
        for monitor, start in self._recent:
            windows = self._spilled.setdefault(monitor, {})
            spilled = windows.setdefault(start, Spilled(since_offset))
            small = _take_mergeable(spilled.pieces) if merged_bytes < _READ_AHEAD_BYTES else []
            merged_bytes += sum(piece.size for piece in small)
            to_merge += small
            plans.append(((monitor, start), spilled, small))
        self._prefetch(to_merge)

        for window, spilled, small in plans:
            tables = self._recent.pop(window).unpacked()
            if small:
                merged = concat_rows([*self._read(small), *tables]).combine_chunks()
                yield _UnwrittenPiece(spilled, merged, small[0].merges + 1)
            else:
                for rows in tables:
                    yield _UnwrittenPiece(spilled, rows, 0)


def _take_mergeable(pieces: list[Piece]) -> list[Piece]:
    """Removes and returns the last pieces, if they are small and were merged equally often."""
    last = pieces[-_PIECES_PER_MERGE:]
    if len(last) < _PIECES_PER_MERGE:
        return []
    are_alike = all(piece.merges == last[0].merges for piece in last)
    if not are_alike or sum(piece.size for piece in last) > _LARGEST_MERGE_BYTES:
        return []
    del pieces[-_PIECES_PER_MERGE:]
    return last
