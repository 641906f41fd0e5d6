"""Sorts a window of any size by id, in bounded memory."""

import bisect
import mmap
import tempfile
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from typing import IO

import numpy as np
import pyarrow as pa

from driftseal.contracts.errors import Unavailable
from driftseal.rows.layout import ID, concat_rows
from driftseal.rows.order import sorted_by_id

PART_BYTES = 32 * 2**20
_SAMPLES_PER_PART = 64

_Span = tuple[int, int]  # of bytes in the temporary file


def ordered_parts(pieces: Iterator[pa.Table], part_bytes: int = PART_BYTES) -> Iterator[pa.Table]:
    """All rows in order of id, as consecutive parts with the same columns.

    Rows that share an id are in one part, in the order of their pieces.
    Raises `Unavailable` if the temporary folder cannot take a large window.
    """
    chunks = _sorted_chunks(pieces, part_bytes)
    first_chunks = list(islice(chunks, 2))
    if len(first_chunks) < 2:
        yield from first_chunks
        return
    chunks = chain(iter(first_chunks), chunks)
    del first_chunks  # so that they are freed once they are on disk
    try:
        yield from _merge_on_disk(chunks, part_bytes)
    except OSError as error:
        raise Unavailable(f"the temporary folder (TMPDIR): {error}") from error


def _sorted_chunks(pieces: Iterator[pa.Table], part_bytes: int) -> Iterator[pa.Table]:
    """Gathers the pieces into chunks of about a part's size, and sorts each."""
    gathered = []
    size = 0
    for piece in pieces:
        gathered.append(piece)
        size += piece.get_total_buffer_size()
        if size >= part_bytes:
            yield _sort_together(gathered)
            gathered = []
            size = 0
    if gathered:
        yield _sort_together(gathered)


def _sort_together(pieces: list[pa.Table]) -> pa.Table:
    """The result is contiguous, since all later work has a cost for each Arrow chunk."""
    return sorted_by_id(concat_rows(pieces).combine_chunks())


def _merge_on_disk(chunks: Iterator[pa.Table], part_bytes: int) -> Iterator[pa.Table]:
    # The file has no name, so a killed process leaves no rows behind.
    with tempfile.TemporaryFile() as file:
        spans, sampled_ids = _write_chunks(file, chunks, part_bytes)
        # Python orders strings by code point, which is also the order of their UTF-8 bytes.
        sampled_ids.sort()
        cuts = sorted(set(sampled_ids[_SAMPLES_PER_PART::_SAMPLES_PER_PART]))
        for low, high in pairwise([None, *cuts, None]):
            part = concat_rows([_between(file, span, low, high) for span in spans])
            part = sorted_by_id(part)
            if part.num_rows:
                yield part


def _write_chunks(
    file: IO[bytes], chunks: Iterator[pa.Table], part_bytes: int
) -> tuple[list[_Span], list[str]]:
    """Returns where each chunk lies, and ids sampled evenly by size."""
    spans = []
    sampled_ids: list[str] = []
    for rows in chunks:
        start = file.tell()
        with pa.ipc.new_stream(file, rows.schema) as stream:
            stream.write_table(rows)
        file.flush()
        spans.append((start, file.tell()))
        stride = max(1, rows.num_rows * part_bytes // (rows.nbytes * _SAMPLES_PER_PART))
        sampled_ids += rows[ID][::stride].to_pylist()
    return spans, sampled_ids


def _between(file: IO[bytes], span: _Span, low: str | None, high: str | None) -> pa.Table:
    """A chunk's rows with ids from `low` up to, but without, `high`. None is no bound."""
    mapped = pa.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    rows = pa.ipc.open_stream(mapped[slice(*span)]).read_all()
    start = 0 if low is None else bisect.bisect_left(rows[ID], low, key=str)
    stop = rows.num_rows if high is None else bisect.bisect_left(rows[ID], high, key=str)
    # A copy, so that the mapping ends here: the kernel maps far more of the file than is read.
    return rows.take(np.arange(start, stop))
