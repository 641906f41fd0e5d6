"""A sample that fits in memory: the rows whose ids have the lowest hashes.

Neither the order of the rows nor their cut into parts changes it. All that is here is part of
every check's method, since a replay must take the same sample.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.detectors.loops import compiled
from driftseal.rows import layout
from driftseal.rows.parted import PartedRows
from driftseal.rows.values import one_chunk

MOST_BYTES = 128 * 2**20  # of the rows that are judged at once
LEAST_ROW_BYTES = 256  # the checks' own arrays take about this much, however narrow a row is

_LOTS = 2**20  # a sample is made of whole lots, and an id's hash names its lot
# A file lacks some of these and a stored window has others, and both must give the same sample.
_UNWEIGHED = (layout.EVENT_TIME, layout.PRODUCER, layout.ROW_NUMBER)

Sizes = NDArray[np.int64]


def surely_fits(rows: pa.Table | PartedRows) -> bool:
    """A quick test, which some rows that fit do not pass."""
    size = rows.nbytes if isinstance(rows, PartedRows) else rows.get_total_buffer_size()
    return bool(size + LEAST_ROW_BYTES * rows.num_rows <= MOST_BYTES)


def sample(rows: PartedRows) -> pa.Table:
    """All the rows, if they fit. Each must have an id."""
    if surely_fits(rows):
        return rows.joined(rows.tables())
    lot_bytes = np.zeros(_LOTS, np.int64)
    for table in rows.tables():
        np.add.at(lot_bytes, _lots(table), _row_bytes(table))
    taken_lots = lot_bytes.cumsum().searchsorted(MOST_BYTES, "right")
    return rows.joined(table.filter(_lots(table) < taken_lots) for table in rows.tables())


def _lots(rows: pa.Table) -> NDArray[np.intp]:
    ids = one_chunk(rows[layout.ID])
    _, offsets, text = ids.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(ids) + 1, 4 * ids.offset)
    hashes = _hashes(np.frombuffer(text, np.uint8), bounds)
    return (hashes % _LOTS).astype(np.intp)


@compiled()
def _hashes(text: NDArray[np.uint8], bounds: NDArray[np.int32]) -> NDArray[np.uint64]:
    """FNV-1a, mixed once more so that ids which count up do not fall in a pattern."""
    hashes = np.empty(len(bounds) - 1, np.uint64)
    for row in range(len(hashes)):
        value = np.uint64(0xCBF29CE484222325)
        for at in range(bounds[row], bounds[row + 1]):
            value = (value ^ np.uint64(text[at])) * np.uint64(0x100000001B3)
        value = (value ^ (value >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        hashes[row] = value >> np.uint64(32)
    return hashes


def _row_bytes(rows: pa.Table) -> Sizes:
    sizes = np.zeros(rows.num_rows, np.int64)
    for name in rows.schema.names:
        if name not in _UNWEIGHED and not layout.is_extractor(name):
            sizes += _cell_bytes(one_chunk(rows[name]))
    return np.maximum(sizes, LEAST_ROW_BYTES)


def _cell_bytes(cells: pa.Array) -> Sizes:
    """Of each cell's content, however Arrow lays it out."""
    sizes = np.zeros(len(cells), np.int64)
    if pa.types.is_floating(cells.type):
        sizes += cells.type.byte_width
    elif cells.type in (pa.string(), pa.large_binary()):
        sizes += pc.binary_length(cells).fill_null(0).to_numpy()
    elif pa.types.is_struct(cells.type):
        sizes += sum(map(_cell_bytes, cells.flatten()))
    elif pa.types.is_map(cells.type):
        entry = pa.struct([cells.type.key_field, cells.type.item_field])
        sizes += _cell_bytes(cells.cast(pa.list_(entry)))
    elif pa.types.is_list(cells.type):
        running = np.concatenate([[0], _cell_bytes(cells.flatten()).cumsum()])
        ends = cells.value_lengths().fill_null(0).to_numpy().cumsum()
        sizes += np.diff(running[ends], prepend=0)
    return sizes
