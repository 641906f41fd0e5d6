"""The rows of open windows: recent ones in memory, older ones in spill files."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, starmap

import pyarrow as pa

from driftseal.assembler.machine import Placement
from driftseal.contracts.canonical import sha256
from driftseal.contracts.documents import File
from driftseal.evidence import Archive
from driftseal.rows.from_envelopes import from_envelopes
from driftseal.rows.layout import Layout


@dataclass(frozen=True, slots=True)
class Piece:
    """One window's part of a spill file: an Arrow stream."""

    path: str
    start: int
    size: int
    sha256: str


@dataclass(slots=True)
class Spilled:
    since_offset: int  # no row of this window was read before it
    pieces: list[Piece] = field(default_factory=list)


SpillIndex = dict[str, dict[int, Spilled]]  # by monitor and window start


class Holding:
    def __init__(self, archive: Archive, spilled: SpillIndex) -> None:
        self._archive, self._spilled = archive, spilled
        # Kept as decoded until needed: normalising a large batch costs little more than a small one.
        self._recent: dict[tuple[str, int], tuple[Layout, list[pa.RecordBatch]]] = {}

    def add(self, placement: Placement, envelopes: pa.RecordBatch) -> None:
        positions = placement.positions
        contiguous = positions[-1] - positions[0] + 1 == len(positions)
        rows = envelopes.slice(positions[0], len(positions)) if contiguous else envelopes.take(positions)
        self._recent.setdefault((placement.monitor, placement.start), (placement.layout, []))[1].append(rows)

    def release(self, monitor: str, start: int) -> Iterator[pa.Table]:
        """Gives up a window's rows, oldest first, reading one piece at a time."""
        spilled = self._spilled.get(monitor, {}).pop(start, None)
        recent = self._recent.pop((monitor, start), None)
        return chain(
            map(self._read, spilled.pieces if spilled else []), starmap(_normalise, [recent] if recent else [])
        )

    def _read(self, piece: Piece) -> pa.Table:
        data = self._archive.get_file(File(path=piece.path, sha256=piece.sha256, size=piece.size), piece.start)
        return pa.ipc.open_stream(data).read_all()

    def spill(self, folder: str, since_offset: int, offset: int) -> None:
        """Writes what is in memory, read between these offsets, as one file."""
        sink, spans = pa.BufferOutputStream(), []
        for key in list(self._recent):
            rows, start = _normalise(*self._recent.pop(key)), sink.tell()
            with pa.ipc.new_stream(sink, rows.schema) as stream:
                stream.write_table(rows)
            spans.append((key, start, sink.tell()))
        if not spans:
            return
        data = memoryview(sink.getvalue())
        digests = [sha256(data[start:stop]) for _, start, stop in spans]
        path = f"{folder}/{offset:020}-{sha256(''.join(digests).encode())}.arrows"
        self._archive.store.create(path, data)
        for ((monitor, window), start, stop), digest in zip(spans, digests, strict=True):
            spilled = self._spilled.setdefault(monitor, {}).setdefault(window, Spilled(since_offset))
            spilled.pieces.append(Piece(path, start, stop - start, digest))


def _normalise(layout: Layout, batches: list[pa.RecordBatch]) -> pa.Table:
    return from_envelopes(batches[0] if len(batches) == 1 else pa.concat_batches(batches), layout)
