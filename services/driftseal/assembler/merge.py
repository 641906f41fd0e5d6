"""A window of any size sorted by id, in bounded memory."""

import bisect
import mmap
import tempfile
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import IO

import numpy as np
import pyarrow as pa

from driftseal.contracts.errors import Unavailable
from driftseal.rows.layout import ID, concat_rows
from driftseal.rows.order import sorted_by_id

PART_BYTES = 32 * 2**20
_SAMPLES_PER_PART = 64


def ordered_parts(pieces: Iterator[pa.Table], part_bytes: int = PART_BYTES) -> Iterator[pa.Table]:
    """Consecutive parts with the same columns. Rows that share an id are in one part, in the order of their pieces."""
    loads = _loads(pieces, part_bytes)
    first, second = next(loads, None), next(loads, None)
    if first is not None and second is not None:
        held = iter([first, second])
        del first, second
        try:
            yield from _merge_on_disk(chain(held, loads), part_bytes)
        except OSError as error:
            raise Unavailable(f"the temporary folder (TMPDIR): {error}") from error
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
    return sorted_by_id(concat_rows(pieces).combine_chunks())


def _merge_on_disk(loads: Iterator[pa.Table], part_bytes: int) -> Iterator[pa.Table]:
    # The file has no name, so a killed process leaves no rows behind to fill the disk and outlive pruning.
    with tempfile.TemporaryFile() as file:
        ends = [0]
        samples: list[str] = []
        for rows in loads:
            with pa.ipc.new_stream(file, rows.schema) as stream:
                stream.write_table(rows)
            file.flush()
            ends.append(file.tell())
            stride = max(1, rows.num_rows * part_bytes // (rows.nbytes * _SAMPLES_PER_PART))
            samples += rows[ID][::stride].to_pylist()
        # Python orders strings by code point, which is also the order of their UTF-8 bytes.
        cuts = sorted(set(sorted(samples)[_SAMPLES_PER_PART::_SAMPLES_PER_PART]))
        for low, high in pairwise([None, *cuts, None]):
            if part := sorted_by_id(
                concat_rows([_between(file, span, low, high) for span in pairwise(ends)])
            ):
                yield part


def _between(file: IO[bytes], span: tuple[int, int], low: str | None, high: str | None) -> pa.Table:
    mapped = pa.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    rows = pa.ipc.open_stream(mapped[slice(*span)]).read_all()
    start = 0 if low is None else bisect.bisect_left(rows[ID], low, key=str)
    stop = rows.num_rows if high is None else bisect.bisect_left(rows[ID], high, key=str)
    # A copy, so that the mapping ends here: the kernel maps far more of the file than is read.
    return rows.take(np.arange(start, stop))
