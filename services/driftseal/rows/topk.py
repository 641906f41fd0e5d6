"""The top-k column: returned log probabilities, and what produced them."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.contracts.binding import BINDING_FIELDS
from driftseal.rows.values import as_lists, as_text, bounded, is_arrow
from driftseal_client.llm.cells import REASONS as REASONS

POSITIONS = pa.list_(pa.list_(pa.float64()))
BINDING = pa.map_(pa.string(), pa.string())
UNUSABLE = pa.map_(pa.string(), pa.int64())
TOPK_TYPE = pa.struct({"binding": BINDING, "positions": POSITIONS, "unusable": UNUSABLE})

# In one response, so that it fits an envelope. Later positions are counted as over_limit.
MOST_NUMBERS = 80_000
_LARGEST_COUNT = 2**31
_INVALID_CELL = [[math.nan]]


def as_topk(cells: Any) -> pa.Array:
    """From a column whose cells are lists of positions, or records with the envelope's fields."""
    if is_arrow(cells):
        if cells.type == TOPK_TYPE:
            return sanitize_topk(pa.chunked_array(cells).combine_chunks())
        if not isinstance(cells.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
            cells = cells.to_pylist()
    if is_arrow(cells):
        bindings = pa.nulls(len(cells), BINDING)
        unusable = pa.nulls(len(cells), UNUSABLE)
    else:
        records = [_record(cell) for cell in cells]
        cells = [record.get("positions", []) for record in records]
        bindings = _map_of([record.get("binding") for record in records], BINDING)
        unusable = _map_of([record.get("unusable") for record in records], UNUSABLE)
    positions = as_lists(cells, POSITIONS, invalid=_INVALID_CELL)
    return _assemble(bindings, positions, unusable, positions.is_null())


def sanitize_topk(received: pa.Array) -> pa.Array:
    """What is kept of the envelopes' top-k field: numbers, and bounded values under known keys."""
    binding, positions, unusable = received.flatten()
    return _assemble(binding, positions, unusable, received.is_null())


def with_binding(topk: pa.Array, declared: Mapping[str, str]) -> pa.Array:
    """With the declared value in each field of a binding that a cell does not state."""
    binding, positions, unusable = topk.flatten()
    fields = binding_fields(binding)
    fields |= {name: fields[name].fill_null(value) for name, value in declared.items()}
    return _assemble(_join(fields), positions, unusable, topk.is_null())


def binding_fields(bindings: pa.Array) -> dict[str, pa.Array]:
    """Each field of the bindings as a column, null where it is not stated."""
    rows, keys, values = _flat(bindings)
    fields = pc.index_in(keys, pa.array(BINDING_FIELDS)).fill_null(len(BINDING_FIELDS)).to_numpy()
    # For each field and row, the last entry that states it. Unknown keys share one further field.
    places = np.full((len(BINDING_FIELDS) + 1, len(bindings)), -1)
    np.maximum.at(places, (fields, rows), np.arange(len(rows)))
    values = pc.if_else(pc.equal(values, ""), None, bounded(values))
    return {
        name: values.take(pa.array(at, mask=at < 0))
        for name, at in zip(BINDING_FIELDS, places[:-1], strict=True)
    }


def unusable_counts(unusable: pa.Array) -> dict[str, NDArray[np.int64]]:
    """Each reason as a column of counts. An unknown reason counts as invalid."""
    rows, reasons, amounts = _flat(unusable)
    known = pc.index_in(reasons, pa.array(REASONS)).fill_null(REASONS.index("invalid")).to_numpy()
    table = np.zeros((len(REASONS), len(unusable)), np.int64)
    np.add.at(table, (known, rows), amounts.fill_null(0).to_numpy().clip(0, _LARGEST_COUNT))
    return dict(zip(REASONS, table.clip(0, _LARGEST_COUNT), strict=True))


def _assemble(
    binding: pa.Array, positions: pa.Array, unusable: pa.Array, absent: pa.Array
) -> pa.Array:
    """One form for equal content: keys once each and in order, and no null inside a cell."""
    positions, left_out = _within_limit(_without_nulls(positions))
    fields = binding_fields(binding)
    counts = unusable_counts(unusable)
    counts["over_limit"] += left_out
    reasons = {reason: pa.array(values, mask=values == 0) for reason, values in counts.items()}
    return pa.StructArray.from_arrays(
        [_join(fields), positions, _join(reasons)], fields=list(TOPK_TYPE), mask=absent
    )


def _flat(maps: pa.Array) -> tuple[NDArray[np.int64], pa.Array, pa.Array]:
    """Each entry's row, key and value. Arrow's own `map_lookup` misreads some slices."""
    offsets = maps.offsets.to_numpy() if len(maps) else np.zeros(1, np.int32)
    keys, values = maps.values[offsets[0] : offsets[-1]].flatten()
    rows = np.repeat(np.arange(len(maps)), np.diff(offsets))
    present = maps.is_valid().to_numpy(zero_copy_only=False)[rows]
    return rows[present], keys.filter(present), values.filter(present)


def _join(columns: dict[str, pa.Array]) -> pa.Array:
    """One map a row, of the columns that are not null there."""
    values = pa.concat_arrays(list(columns.values()))
    given = values.is_valid().to_numpy(zero_copy_only=False).reshape(len(columns), -1).T
    rows, keys = np.nonzero(given)
    offsets = _offsets(given.sum(axis=1))
    names = pa.array(list(columns)).take(keys)
    return pa.MapArray.from_arrays(offsets, names, values.take(keys * len(given) + rows))


def _offsets(lengths: NDArray[np.integer]) -> NDArray[np.int32]:
    return np.append(0, lengths.cumsum()).astype(np.int32)


def _lengths(lists: pa.Array) -> NDArray[np.int32]:
    lengths: NDArray[np.int32] = lists.value_lengths().fill_null(0).to_numpy()
    return lengths


def _without_nulls(responses: pa.Array) -> pa.Array:
    """A null list becomes an empty one, and a null number NaN."""
    positions = responses.flatten()
    numbers = positions.flatten().fill_null(math.nan)
    positions = pa.ListArray.from_arrays(_offsets(_lengths(positions)), numbers)
    return pa.ListArray.from_arrays(_offsets(_lengths(responses)), positions)


def _within_limit(responses: pa.Array) -> tuple[pa.Array, NDArray[np.int64] | int]:
    """Each response's positions up to MOST_NUMBERS, and how many of them were cut off."""
    starts = responses.offsets.to_numpy()
    running_size = _offsets(np.maximum(_lengths(responses.values), 1))
    if np.diff(running_size[starts]).max(initial=0) <= MOST_NUMBERS:
        return responses, 0
    size_before_response = np.repeat(running_size[starts[:-1]], np.diff(starts))
    fits = running_size[1:] - size_before_response <= MOST_NUMBERS
    new_starts = _offsets(fits)[starts]
    shortened = pa.ListArray.from_arrays(new_starts, responses.values.filter(fits))
    return shortened, np.diff(starts - new_starts)


def _record(cell: Any) -> Mapping[str, Any]:
    if isinstance(cell, str):  # from a CSV file
        try:
            cell = json.loads(cell)
        except (ValueError, RecursionError):
            cell = _INVALID_CELL
    if isinstance(cell, Mapping):
        return cell if cell.keys() & TOPK_TYPE.names else {"positions": _INVALID_CELL}
    return {"positions": cell.tolist() if isinstance(cell, np.ndarray) else cell}


def _map_of(cells: Sequence[Any], kind: pa.DataType) -> pa.Array:
    entries = [_entries(cell) for cell in cells]
    keys = as_text([key for pairs in entries for key, _ in pairs])
    values = as_text([value for pairs in entries for _, value in pairs])
    if kind == UNUSABLE:
        is_count = pc.match_substring_regex(values, r"^[0-9]{1,18}$")
        values = pc.if_else(is_count, values, None).cast(pa.int64())
    offsets = _offsets(np.array(list(map(len, entries))))
    return pa.MapArray.from_arrays(offsets, keys.fill_null(""), values)


def _entries(cell: Any) -> list[tuple[Any, Any]]:
    """JSON gives a map as a dict, pandas as pairs, and Polars as records of a key and a value."""
    if cell is None:
        return []
    if isinstance(cell, Mapping):
        return list(cell.items())
    try:
        pairs = [entry.values() if isinstance(entry, Mapping) else entry for entry in cell]
        return [(key, value) for key, value in pairs]
    except (TypeError, ValueError):
        return []
