"""Any column of values, brought to one of the layout's types. A bad value spoils only itself."""

import json
import math
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.contracts import limits
from driftseal.contracts.names import INVALID
from driftseal.rows import written_numbers
from driftseal_client.rows.values import COLLECTIONS, PANDAS_NULLS, spell
from driftseal_client.rows.values import is_null as is_null
from driftseal_client.rows.values import unpacked as unpacked

_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_UNCONVERTIBLE = (pa.ArrowException, ValueError, TypeError, OverflowError)
SEQUENCES = (*COLLECTIONS, np.ndarray)
_PLAIN_NUMBERS = {int, float, np.float64}
_SAFE_ALONE = (bool, np.bool_, np.integer, np.float32, date, timedelta, Decimal)
_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}


def is_arrow(cells: Any) -> bool:
    return isinstance(cells, pa.Array | pa.ChunkedArray)


def is_list_type(kind: pa.DataType) -> bool:
    tests = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
    return any(test(kind) for test in tests)


def python_cells(cells: Any) -> Any:
    """An Arrow column as a list, with dicts for its maps. Any other column is returned as it is."""
    return cells.to_pylist(maps_as_pydicts="lossy") if is_arrow(cells) else cells


def to_arrow(values: Any) -> pa.Array:
    """One flat array of scalars. Python values of mixed types become text, so 7 equals "7"."""
    if not is_arrow(values):
        values = _convert(values)
    if isinstance(values, pa.ChunkedArray):
        values = one_chunk(values)
    if pa.types.is_dictionary(values.type):
        return to_arrow(values.dictionary).take(values.indices)
    if values.type in (pa.large_string(), pa.string_view()):
        return values.cast(pa.string())
    return values


def one_chunk(column: pa.ChunkedArray) -> pa.Array:
    """Without the copy that `combine_chunks` makes of a single chunk."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _convert(values: Any) -> pa.Array:
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()
    holds_objects = str(getattr(values, "dtype", "object")).lower() == "object"
    try:
        array = _from_objects(values) if holds_objects else _from_typed(values)
    except _UNCONVERTIBLE:
        array = None
    return _spell_each(values) if array is None else array


def _from_typed(values: Any) -> pa.Array | None:
    """None unless the type is one of plain scalars."""
    array = pa.array(values, from_pandas=True)
    kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
    if pa.types.is_nested(kind) or pa.types.is_binary(kind):
        return None
    return None if isinstance(kind, pa.BaseExtensionType) else array


def _from_objects(values: Any) -> pa.Array | None:
    """None for mixed types: Arrow can crash on them, or change a value to suit its neighbours."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= _PLAIN_NUMBERS:
        number_type = pa.int64() if kinds == {int} else pa.float64()
        return pa.array(values, number_type, from_pandas=True)
    if kinds <= {str, float}:  # pandas marks missing text with NaN; Arrow refuses any other float
        return pa.array(values, pa.string(), from_pandas=True)
    others = [kind for kind in kinds if kind.__name__ not in PANDAS_NULLS]
    if len(others) != 1 or issubclass(others[0], np.timedelta64):
        return None
    return pa.array(values, from_pandas=True) if issubclass(others[0], _SAFE_ALONE) else None


def as_numbers(values: Any) -> pa.Array:
    """float64, with NaN for missing and infinity for invalid."""
    if type(values) is np.ndarray and values.dtype.kind in "fiub" and values.ndim == 1:
        floats = values.astype(np.float64)
    elif type(values) is list and set(map(type, values)) == {float}:
        floats = np.fromiter(values, np.float64, len(values))
    else:
        floats = _parse_numbers(to_arrow(values)).to_numpy(zero_copy_only=False, writable=True)
    return wrap_numbers(floats)


def wrap_numbers(floats: NDArray[np.float64]) -> pa.Array:
    """As `as_numbers`, for an array that it may change and keep."""
    if len(floats) and not floats.min() > -np.inf:  # with a NaN, the minimum is NaN
        floats[floats == -np.inf] = np.inf
    return pa.Array.from_buffers(pa.float64(), len(floats), [None, pa.py_buffer(floats)])


def as_text(values: Any) -> pa.Array:
    """Bounded strings, with null for missing and __INVALID__ for invalid. 1.0 is spelled "1"."""
    array = to_arrow(values)
    if pa.types.is_boolean(array.type):
        return pc.if_else(array, "True", "False")
    if pa.types.is_duration(array.type):
        array = _parse_numbers(array)
    if pa.types.is_nested(array.type):
        return pc.if_else(array.is_valid(), INVALID, None)
    if isinstance(array.type, pa.BaseExtensionType):  # a UUID, above all
        return _spell_each(array.to_pylist())
    if pa.types.is_floating(array.type):
        if array.type == pa.float16():
            array = array.cast(pa.float32())
        distinct = array.dictionary_encode()
        return _spell_each(distinct.dictionary.to_numpy()).take(distinct.indices)
    try:
        return bounded(array.cast(pa.string()))
    except _UNCONVERTIBLE:
        return _spell_each(array.to_pylist())


def as_labels(values: Any) -> pa.Array:
    """As `as_text`. A cell that lists several labels becomes their JSON array, sorted."""
    labels = as_text(values)
    if not pc.any(pc.equal(labels, INVALID)).as_py():
        return labels
    spelled = labels.to_pylist()
    for at, cell in enumerate(python_cells(values)):
        if isinstance(cell, SEQUENCES):
            items = {spell(item) for item in cell} - {None}
            spelled[at] = spell(json.dumps(sorted(map(str, items)), ensure_ascii=False))
    return pa.array(spelled, pa.string())


def label_set(label: str | None) -> list[str | None]:
    """The labels in a cell that `as_labels` spelled, or that a text file holds as a list."""
    items = unpacked(label)
    return list(map(spell, items)) if isinstance(items, SEQUENCES) else [label]


def cell_lengths(cells: pa.Array) -> NDArray[np.int32]:
    """Lists, maps, texts and bytes all keep their offsets in their second buffer."""
    offsets = np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, cells.offset * 4)
    return offsets[1:] - offsets[:-1]


def is_unfit(text: pa.Array) -> pa.Array | None:
    """Which strings are too long or hold a NUL; None when all are fit."""
    _, offsets, data = text.buffers()
    if not len(text) or data is None:
        return None
    bounds = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset)
    lengths = bounds[1:] - bounds[:-1]
    characters = np.frombuffer(data, np.uint8)[bounds[0] : bounds[-1]]
    if lengths.max() <= limits.TEXT_BYTES and characters.all():
        return None
    is_long = pa.array(lengths > limits.TEXT_BYTES)
    return pc.or_(is_long, pc.match_substring(text, "\0")).fill_null(False)


def bounded(text: pa.Array) -> pa.Array:
    """With __INVALID__ for each string that is too long or holds a NUL."""
    unfit = is_unfit(text)
    return text if unfit is None else pc.if_else(unfit, INVALID, text)


def as_lists(values: Any, list_type: pa.DataType, invalid: Sequence[Any]) -> pa.Array:
    """Nested lists of numbers. A cell of another shape becomes `invalid`."""
    try:
        if is_arrow(values):
            return pa.chunked_array(values.cast(list_type)).combine_chunks()
        if isinstance(values, np.ma.MaskedArray):
            values = values.tolist()
        return pa.array(values, list_type, from_pandas=True)
    except _UNCONVERTIBLE:
        cells = python_cells(values)
        return pa.array([_list_cell(cell, list_type, invalid) for cell in cells], list_type)


def _list_cell(cell: Any, list_type: pa.DataType, invalid: Sequence[Any]) -> Any:
    try:
        plain = cell.tolist() if isinstance(cell, np.ndarray) else cell
        return pa.scalar(plain, list_type, from_pandas=True).as_py()
    except _UNCONVERTIBLE:
        return invalid


def _parse_numbers(array: pa.Array) -> pa.Array:
    if pa.types.is_float64(array.type):
        return array
    if pa.types.is_duration(array.type):
        ticks = array.cast(pa.int64()).cast(pa.float64(), safe=False)
        return pc.divide(ticks, _PER_SECOND[array.type.unit])
    if array.type != pa.string():
        try:
            return array.cast(pa.float64(), safe=False)
        except _UNCONVERTIBLE:
            return pc.if_else(array.is_null(), math.nan, math.inf)
    is_plain = pc.match_substring_regex(array, _NUMBER).fill_null(True)
    plain = pc.if_else(is_plain, array, None).cast(pa.float64())
    if is_plain.true_count == len(array):
        return plain
    others = pc.if_else(is_plain, None, array).dictionary_encode()
    return pc.coalesce(plain, written_numbers.parse(others.dictionary).take(others.indices))


def _spell_each(values: Iterable[Any]) -> pa.Array:
    return pa.array([spell(value) for value in values], pa.string())
