"""Any column of values, brought to one of the layout's types. A bad value spoils only itself."""

import ast
import json
import math
import numbers
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftseal.contracts import limits
from driftseal.contracts.names import INVALID
from driftseal.rows import written_numbers

_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_UNCONVERTIBLE = (pa.ArrowException, ValueError, TypeError, OverflowError)
SEQUENCES = (list, tuple, set, frozenset, np.ndarray)
_LONGEST_LITERAL = 100_000
_PLAIN_NUMBERS = {int, float, np.float64}
_SAFE_ALONE = (bool, np.bool_, np.integer, np.float32, date, timedelta, Decimal)
_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_PANDAS_NULLS = ("NAType", "NaTType")
_SPELLED_AS_PRINTED = (str, numbers.Real, Decimal, np.bool_, UUID, date, time, np.datetime64)


def to_arrow(values: Any) -> pa.Array:
    """One flat array of scalars. Python values of mixed types become text, so 7 equals "7"."""
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        values = _convert(values)
    if isinstance(values, pa.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    if pa.types.is_dictionary(values.type):
        return to_arrow(values.dictionary).take(values.indices)
    return (
        values.cast(pa.string()) if values.type in (pa.large_string(), pa.string_view()) else values
    )


def _convert(values: Any) -> pa.Array:
    """Arrow is never left to reconcile mixed Python types: it can crash on them, or change a value's neighbours."""
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()
    try:
        if str(getattr(values, "dtype", "object")).lower() != "object":
            array = pa.array(values, from_pandas=True)
            plain = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
            if not (
                pa.types.is_nested(plain)
                or pa.types.is_binary(plain)
                or isinstance(plain, pa.BaseExtensionType)
            ):
                return array
        else:
            kinds = set(map(type, values)) - {type(None)}
            if kinds <= _PLAIN_NUMBERS:
                return pa.array(
                    values, pa.int64() if kinds == {int} else pa.float64(), from_pandas=True
                )
            if kinds <= {
                str,
                float,
            }:  # pandas marks missing text with NaN; any other float is refused here
                return pa.array(values, pa.string(), from_pandas=True)
            alike = [kind for kind in kinds if kind.__name__ not in _PANDAS_NULLS]
            if (
                len(alike) == 1
                and issubclass(alike[0], _SAFE_ALONE)
                and not issubclass(alike[0], np.timedelta64)
            ):
                return pa.array(values, from_pandas=True)
    except _UNCONVERTIBLE:
        pass
    return pa.array([_spell(value) for value in values], pa.string())


def as_numbers(values: Any) -> pa.Array:
    """float64, with NaN for missing and infinity for invalid."""
    if type(values) is np.ndarray and values.dtype.kind in "fiub" and values.ndim == 1:
        floats = values.astype(np.float64)
    elif type(values) is list and set(map(type, values)) == {float}:
        floats = np.fromiter(values, np.float64, len(values))
    else:
        floats = _parse_numbers(to_arrow(values)).to_numpy(zero_copy_only=False, writable=True)
    if len(floats) and not floats.min() > -np.inf:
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
        return pa.array([_spell(value) for value in array.to_pylist()], pa.string())
    if pa.types.is_floating(array.type):
        distinct = (
            array.cast(pa.float32()) if array.type == pa.float16() else array
        ).dictionary_encode()
        spelled = [_spell(value) for value in distinct.dictionary.to_numpy()]
        return pa.array(spelled, pa.string()).take(distinct.indices)
    try:
        return bounded(array.cast(pa.string()))
    except _UNCONVERTIBLE:
        return pa.array([_spell(value) for value in array.to_pylist()], pa.string())


def as_labels(values: Any) -> pa.Array:
    """As `as_text`. A cell that lists several labels becomes their JSON array, sorted."""
    labels = as_text(values)
    if not pc.any(pc.equal(labels, INVALID)).as_py():
        return labels
    cells = values.to_pylist() if isinstance(values, pa.Array | pa.ChunkedArray) else values
    spelled = labels.to_pylist()
    for at, cell in enumerate(cells):
        if isinstance(cell, SEQUENCES):
            items = {_spell(item) for item in cell} - {None}
            spelled[at] = _spell(json.dumps(sorted(map(str, items)), ensure_ascii=False))
    return pa.array(spelled, pa.string())


def label_set(label: str | None) -> list[str | None]:
    """The labels in a cell that `as_labels` spelled, or that a text file holds as a list."""
    items = unpacked(label)
    return list(map(_spell, items)) if isinstance(items, SEQUENCES) else [label]


def unpacked(cell: Any) -> Any:
    """A list or object that a text file holds as JSON, or as Python prints it."""
    if isinstance(cell, str) and cell.startswith(("[", "{")) and len(cell) <= _LONGEST_LITERAL:
        # NumPy prints no commas between the items.
        for parse, text in ((json.loads, cell), (ast.literal_eval, re.sub(r"'\s+'", "', '", cell))):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return parse(text)
    return cell


def is_unfit(text: pa.Array) -> pa.Array | None:
    """Which strings are too long or hold a NUL; None when all are fit."""
    _, offsets, data = text.buffers()
    if not len(text) or data is None:
        return None
    bounds = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset)
    lengths = bounds[1:] - bounds[:-1]
    if (
        lengths.max() <= limits.TEXT_BYTES
        and np.frombuffer(data, np.uint8)[bounds[0] : bounds[-1]].all()
    ):
        return None
    return pc.or_(pa.array(lengths > limits.TEXT_BYTES), pc.match_substring(text, "\0")).fill_null(
        False
    )


def bounded(text: pa.Array) -> pa.Array:
    unfit = is_unfit(text)
    return text if unfit is None else pc.if_else(unfit, INVALID, text)


def as_lists(values: Any, list_type: pa.DataType, invalid: Sequence[Any]) -> pa.Array:
    """Nested lists of numbers. A cell of another shape becomes `invalid`."""
    try:
        if isinstance(values, pa.Array | pa.ChunkedArray):
            return pa.chunked_array(values.cast(list_type)).combine_chunks()
        if isinstance(values, np.ma.MaskedArray):
            values = values.tolist()
        return pa.array(values, list_type, from_pandas=True)
    except _UNCONVERTIBLE:
        cells = values.to_pylist() if isinstance(values, pa.Array | pa.ChunkedArray) else values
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
        return pc.divide(
            array.cast(pa.int64()).cast(pa.float64(), safe=False), _PER_SECOND[array.type.unit]
        )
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


def is_null(value: Any) -> bool:
    """Whether it is one of the marks that Python, NumPy and pandas have for no value."""
    if isinstance(value, float):
        return math.isnan(value)
    return value is None or value is np.ma.masked or type(value).__name__ in _PANDAS_NULLS


def _spell(value: Any) -> str | None:
    if is_null(value):
        return None
    if isinstance(value, Enum):
        value = value.value if isinstance(value.value, str | numbers.Real) else value.name
    elif isinstance(value, timedelta):
        value = value.total_seconds()
    elif isinstance(value, np.timedelta64):
        value = (
            value / np.timedelta64(1, "s")
            if np.datetime_data(value.dtype)[0] not in "YM"
            else math.inf
        )
    elif isinstance(value, np.datetime64) and np.isnat(value):
        return None
    if isinstance(value, float | np.floating):
        if not math.isfinite(value):
            return None if math.isnan(value) else INVALID
        return str(int(value)) if abs(float(value)) < 2**63 and value == int(value) else str(value)
    if not isinstance(value, _SPELLED_AS_PRINTED) and type(value).__name__ not in (
        "Interval",
        "Period",
    ):
        return INVALID
    try:
        text = str.__str__(value) if isinstance(value, str) else str(value)
        return text if "\0" not in text and len(text.encode()) <= limits.TEXT_BYTES else INVALID
    except ValueError:  # a lone surrogate, or an integer of thousands of digits
        return INVALID
