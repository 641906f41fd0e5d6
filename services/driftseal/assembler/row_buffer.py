"""The rows of open windows: recent ones in memory, older ones in spill files."""

import logging
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, chain, takewhile
from typing import NamedTuple

import pyarrow as pa

from driftseal.assembler.decode import Decoded
from driftseal.assembler.machine import Placement
from driftseal.contracts.canonical import sha256
from driftseal.contracts.errors import BadEvidence
from driftseal.infra.evidence import Archive
from driftseal.infra.evidence.documents import File
from driftseal.infra.evidence.overlap import overlapped
from driftseal.rows.layout import Layout, concat_rows, stack
from driftseal.rows.packing import pack, unpack

log = logging.getLogger(__name__)

_TABLE_BYTES, _STRETCH_BYTES = (
    8_000,
    200,
)  # what the objects themselves cost, however few their rows
_CELL_BYTES = 8
_CELLS_AT_ONCE = 500_000
# Every so many small pieces of one size become one, or a long window would keep a piece for each checkpoint.
_PIECES_PER_MERGE = 8
_LARGEST_MERGE_BYTES = 2**20
_READ_AHEAD_BYTES = 64 * 2**20
_FILE_BYTES = 16 * 2**20


class Stretch(NamedTuple):
    """One window's part of a run's packed rows."""

    packed: pa.Table
    start: int
    rows: int


class Piece(NamedTuple):
    """One window's part of a spill file: an Arrow stream."""

    path: str
    start: int
    size: int
    sha256: str
    merges: int


@dataclass(slots=True)
class Spilled:
    since_offset: int  # no row of this window was read before it
    pieces: list[Piece] = field(default_factory=list)


WindowKey = tuple[str, int]  # monitor and start
SpillIndex = dict[str, dict[int, Spilled]]  # by monitor and window start


class RowBuffer:
    def __init__(
        self, archive: Archive, spilled: SpillIndex, require_newest: Callable[[], None]
    ) -> None:
        self._archive, self._spilled, self._require_newest = archive, spilled, require_newest
        # Kept packed until needed: unpacking many rows costs little more than unpacking a few.
        self._recent: dict[WindowKey, tuple[Layout, list[Stretch]]] = {}
        self._ahead: dict[Piece, bytes | None] = {}

    def add(self, placements: list[Placement], decoded: Decoded) -> int:
        """Returns the bytes that these rows take, now or once they are spilled."""
        picks = [
            (each.layout, decoded.members[each.monitor][each.positions]) for each in placements
        ]
        packed, start, cells = pack(decoded.envelopes, picks), 0, 0
        for monitor, window, layout, positions in placements:
            stretch = Stretch(packed, start, len(positions))
            self._recent.setdefault((monitor, window), (layout, []))[1].append(stretch)
            start += stretch.rows
            cells += stretch.rows * _width(layout)
        held: int = max(packed.get_total_buffer_size(), _CELL_BYTES * cells)
        return held + _TABLE_BYTES + _STRETCH_BYTES * len(placements)

    def drop(self, window: WindowKey) -> tuple[list[Piece], Iterator[pa.Table]]:
        """Returns what was held of it: the spilled pieces, and the rows that came after them."""
        spilled = self._spilled.get(window[0], {}).pop(window[1], None)
        recent = self._recent.pop(window, None)
        return spilled.pieces if spilled else [], _unpacked(*recent) if recent else iter(())

    def release(self, windows: list[WindowKey]) -> list[Iterator[pa.Table]]:
        """Gives up each window's rows, oldest first."""
        held = list(map(self.drop, windows))
        self._read_ahead(piece for pieces, _ in held for piece in pieces)
        return [chain(self._read(pieces), recent) for pieces, recent in held]

    def _read_ahead(self, pieces: Iterable[Piece]) -> None:
        """As many as there is room for. The others are read one at a time."""
        room, first = _READ_AHEAD_BYTES, []
        for piece in pieces:
            if (room := room - piece.size) < 0:
                break
            first.append(piece)
        self._ahead = dict(
            zip(first, overlapped(self._archive.store, self._fetch, first), strict=True)
        )

    def _read(self, pieces: Iterable[Piece]) -> Iterator[pa.Table]:
        for piece in pieces:
            if data := self._ahead.pop(piece) if piece in self._ahead else self._fetch(piece):
                yield pa.ipc.open_stream(data).read_all()

    def _fetch(self, piece: Piece) -> bytes | None:
        """A piece that is gone or changed is left out, and the manifest counts its rows as unreadable."""
        try:
            return self._archive.get_file(
                File(path=piece.path, sha256=piece.sha256, size=piece.size), piece.start
            )
        except BadEvidence as error:
            self._require_newest()  # a rival that is ahead deletes the spills that it has sealed
            log.error("%s", error)
            return None

    def spill(self, folder: str, since_offset: int, offset: int) -> None:
        """Writes what is in memory, read between these offsets, in as few files as their size allows."""
        parts = self._drain(since_offset)
        for first in parts:
            self._spill_one_file(f"{folder}/{offset:020}", chain([first], parts))

    def _spill_one_file(self, prefix: str, parts: Iterator[tuple[Spilled, pa.Table, int]]) -> None:
        """Takes parts until the file is full."""
        sink, spans = pa.BufferOutputStream(), []
        for spilled, rows, merges in parts:
            start = sink.tell()
            with pa.ipc.new_stream(sink, rows.schema) as stream:
                stream.write_table(rows)
            spans.append((spilled, start, sink.tell(), merges))
            if sink.tell() >= _FILE_BYTES:
                break
        data = memoryview(sink.getvalue())
        digests = [sha256(data[start:stop]) for _, start, stop, _ in spans]
        path = f"{prefix}-{sha256(''.join(digests).encode())[:32]}.arrows"
        self._archive.store.create(path, data)
        for (spilled, start, stop, merges), digest in zip(spans, digests, strict=True):
            spilled.pieces.append(Piece(path, start, stop - start, digest, merges))

    def _drain(self, since_offset: int) -> Iterator[tuple[Spilled, pa.Table, int]]:
        """Each part to spill: its window, its rows, and how often they have been merged."""
        merges, merged_bytes = [], 0
        for monitor, start in self._recent:
            spilled = self._spilled.setdefault(monitor, {}).setdefault(start, Spilled(since_offset))
            small = _take_small(spilled.pieces) if merged_bytes < _READ_AHEAD_BYTES else []
            merged_bytes += sum(piece.size for piece in small)
            merges.append(((monitor, start), spilled, small))
        self._read_ahead(piece for _, _, small in merges for piece in small)
        for window, spilled, small in merges:
            parts = _unpacked(*self._recent.pop(window))
            if small:
                yield (
                    spilled,
                    concat_rows([*self._read(small), *parts]).combine_chunks(),
                    small[0].merges + 1,
                )
            else:
                yield from ((spilled, rows, 0) for rows in parts)


def _take_small(pieces: list[Piece]) -> list[Piece]:
    alike = list(
        takewhile(
            lambda piece: piece.merges == pieces[-1].merges, reversed(pieces[-_PIECES_PER_MERGE:])
        )
    )
    if len(alike) < _PIECES_PER_MERGE or sum(piece.size for piece in alike) > _LARGEST_MERGE_BYTES:
        return []
    del pieces[-len(alike) :]
    return alike[::-1]


def _width(layout: Layout) -> int:
    return 1 + len(layout.numeric) + len(layout.categorical)


def _unpacked(layout: Layout, stretches: list[Stretch]) -> Iterator[pa.Table]:
    """Each declared feature takes a cell in each row, even where the envelopes are nearly empty."""
    stride = _CELLS_AT_ONCE // _width(layout)
    while stretches:  # a few at a time, each freed once it is read
        count = bisect_left(list(accumulate(stretch.rows for stretch in stretches)), stride) + 1
        packed = stack([table.slice(start, rows) for table, start, rows in stretches[:count]])
        del stretches[:count]
        for start in range(0, len(packed), 2 * stride):
            yield unpack(packed.slice(start, 2 * stride), layout)
