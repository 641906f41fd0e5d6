"""Rows that share an id. Only a true repeat is a duplicate: the others are measured."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.contracts.names import INVALID
from driftseal.rows import layout

REUSED_ID = "reused_id"
NUMBER_DIGITS = 10  # of a made id. They are padded, so that ids sort as sent.
_MAY_DIFFER_IN_A_RETRY = (layout.ID, layout.EVENT_TIME, layout.TRACE_ID, layout.PRODUCER)
# An id that comes more often than these allow names no single response.
_MOST_EVENT_TIMES = 10
_MOST_COPIES = 20  # a file or batch that is sent again keeps its times, so it may come more often

Codes = NDArray[np.int64]


class WithoutRepeats(NamedTuple):
    rows: pa.Table
    """The first of each set of rows that have the same id and values."""
    duplicate: int
    """Copies of a row whose id is its own."""
    reused_id: int
    """Copies under an id that many responses share. They may be other responses that look alike."""


def has_own_id(rows: pa.Table) -> pa.ChunkedArray:
    """Which rows have an id that is neither missing, empty nor invalid."""
    return pc.invert(pc.is_in(rows[layout.ID], pa.array([None, "", INVALID])))


def numbered_ids(prefix: str, sequences: pa.Array) -> pa.Array:
    padded = pc.ascii_lpad(sequences.cast(pa.string()), NUMBER_DIGITS, "0")
    return pc.binary_join_element_wise(prefix, padded, "")


def with_ids(rows: pa.Table, fallbacks: pa.Array) -> pa.Table:
    """A row without a usable id of its own takes its fallback."""
    if layout.ID not in rows.schema.names:
        return rows.append_column(layout.ID, fallbacks)
    ids = pc.if_else(has_own_id(rows), rows[layout.ID], fallbacks)
    return rows.set_column(rows.schema.get_field_index(layout.ID), layout.ID, ids)


def drop_repeats(rows: pa.Table) -> WithoutRepeats:
    """Keeps the first of each set of copies. `rows` must be sorted by id, and all have one."""
    ids = rows[layout.ID]
    same_as_last = pc.equal(ids[1:], ids[:-1])
    if not pc.any(same_as_last).as_py():
        return WithoutRepeats(rows, 0, 0)
    id_codes = np.append(0, np.cumsum(~same_as_last.to_numpy()))
    rows_of_id = np.bincount(id_codes)[id_codes]
    shared = np.flatnonzero(rows_of_id > 1)
    id_codes = id_codes[shared]
    sharing = rows.take(shared)

    versions = id_codes
    for name in rows.schema.names:
        if name not in _MAY_DIFFER_IN_A_RETRY:
            versions = _refined(versions, sharing[name])
    is_reused = _distinct_within(id_codes, versions) > 1
    is_reused |= rows_of_id[shared] > _MOST_COPIES
    if layout.EVENT_TIME in rows.schema.names:
        moments = _refined(id_codes, sharing[layout.EVENT_TIME])
        is_reused |= _distinct_within(id_codes, moments) > _MOST_EVENT_TIMES

    is_copy = np.ones(len(shared), np.bool_)
    is_copy[_firsts(versions)] = False
    kept = np.ones(rows.num_rows, np.bool_)
    kept[shared[is_copy]] = False
    reused = int((is_copy & is_reused).sum())
    return WithoutRepeats(rows.filter(kept), int(is_copy.sum()) - reused, reused)


def _refined(codes: Codes, column: pa.ChunkedArray) -> Codes:
    """Codes that two rows share only if they shared one before, and agree in this column."""
    values = column.combine_chunks()
    if pa.types.is_nested(values.type):
        values = pa.array(map(repr, values.to_pylist()))
    elif pa.types.is_floating(values.type):  # NaN has many bit patterns
        values = pc.if_else(pc.is_nan(values), None, values)
    own = values.dictionary_encode("encode").indices.to_numpy()
    pairs = pa.array(codes * len(codes) + own)
    refined: Codes = pairs.dictionary_encode().indices.to_numpy().astype(np.int64)
    return refined


def _firsts(codes: Codes) -> NDArray[np.intp]:
    """The first row of each code."""
    return np.unique(codes, return_index=True)[1]


def _distinct_within(id_codes: Codes, codes: Codes) -> Codes:
    """For each row, how many different codes the rows of its id have."""
    return np.bincount(id_codes[_firsts(codes)])[id_codes]
