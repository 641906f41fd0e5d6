"""A window of any size in canonical order, without repeats, in bounded memory."""

import bisect
import tempfile
from collections.abc import Iterator
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from driftseal.rows.layout import ID, concat_rows
from driftseal.rows.order import canonical_order

PART_BYTES = 32 * 2**20
_SAMPLES_PER_PART = 64


def ordered_parts(pieces: Iterator[pa.Table], part_bytes: int = PART_BYTES) -> Iterator[pa.Table]:
    """Consecutive parts with the same columns. Of rows that share an id, the one in the earliest piece is kept."""
    loads = _loads(pieces, part_bytes)
    first, second = next(loads, None), next(loads, None)
    if first is not None and second is not None:
        held = iter([first, second])
        del first, second
        yield from _merge_on_disk(chain(held, loads), part_bytes)
    elif first is not None:
        yield first


def _loads(pieces: Iterator[pa.Table], part_bytes: int) -> Iterator[pa.Table]:
    """Pieces gathered to about a part's size, each gathering in order."""
    gathered, size = [], 0
    for piece in pieces:
        gathered.append(piece)
        size += piece.get_total_buffer_size()
        if size >= part_bytes:
            yield _in_order(gathered)
            gathered, size = [], 0
    if gathered:
        yield _in_order(gathered)


def _in_order(pieces: list[pa.Table]) -> pa.Table:
    """In one chunk, since all later work costs something for each."""
    return canonical_order(concat_rows(pieces).combine_chunks())


def _merge_on_disk(loads: Iterator[pa.Table], part_bytes: int) -> Iterator[pa.Table]:
    with tempfile.TemporaryDirectory(prefix="driftseal-") as folder:
        paths: list[str] = []
        samples: list[str] = []
        for rows in loads:
            paths.append(str(Path(folder, str(len(paths)))))
            with pa.ipc.new_file(paths[-1], rows.schema) as file:
                file.write_table(rows)
            stride = max(1, rows.num_rows * part_bytes // (rows.nbytes * _SAMPLES_PER_PART))
            samples += rows[ID][::stride].to_pylist()
        # Python orders strings by code point, which is also the order of their UTF-8 bytes.
        cuts = sorted(set(sorted(samples)[_SAMPLES_PER_PART::_SAMPLES_PER_PART]))
        for low, high in pairwise([None, *cuts, None]):
            if part := canonical_order(concat_rows([_between(path, low, high) for path in paths])):
                yield part


def _between(path: str, low: str | None, high: str | None) -> pa.Table:
    rows = pa.ipc.open_file(pa.memory_map(path)).read_all()
    start = 0 if low is None else bisect.bisect_left(rows[ID], low, key=str)
    stop = rows.num_rows if high is None else bisect.bisect_left(rows[ID], high, key=str)
    # A copy, so that one file is mapped at a time: the kernel maps far more of each than is read.
    return rows.take(np.arange(start, stop))
