"""Arrow arrays as Avro bytes, a column at a time.

pyruhvro's writer needs threads, which a forked child does not inherit.
"""

import math
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Parts = list[pa.Array | bytes]  # joined row by row, they are the encoding


def write(array: pa.Array, schema: Any, prefix: bytes = b"") -> pa.Array:
    """Each value's encoding, after `prefix`.

    `schema` is in Avro's canonical form, and its only unions are of null and one other type.
    """
    return _join([prefix, *_parts(array, schema)], len(array))


def _parts(array: pa.Array, schema: Any) -> Parts:
    if isinstance(schema, list):
        return _nullable(array, schema[1])
    if pa.types.is_dictionary(array.type):
        return [write(array.dictionary, schema).take(array.indices)]
    match schema:
        case "long":
            numbers = _or_else(array, 0).to_numpy()
            return [_varints(numbers.astype(np.int64, copy=False))]
        case "double":
            return [array.view(pa.binary(8)).cast(pa.binary())]
        case "string" | "bytes":
            return [*_parts(pc.binary_length(array), "long"), array.cast(pa.binary())]
        case {"type": "enum", "symbols": symbols}:
            return _parts(pc.index_in(array, pa.array(symbols, pa.string())), "long")
        case {"type": "record", "fields": fields}:
            parts: Parts = []
            for field in fields:
                parts += _parts(array.field(field["name"]), field["type"])
            return parts
        case {"type": "array", "items": items}:
            return _block(array, items)
        case {"type": "map", "values": values}:
            entry = [{"name": "key", "type": "string"}, {"name": "value", "type": values}]
            return _block(array, {"type": "record", "fields": entry})
    raise NotImplementedError(schema)


def _nullable(array: pa.Array, schema: Any) -> Parts:
    """The union's branch, 0 for null and 1 (written as 2) otherwise, and then the value."""
    if array.null_count == len(array):
        return [b"\0"]
    if not array.null_count:
        return [b"\2", *_parts(array, schema)]
    return [pc.if_else(array.is_valid(), write(array, schema, b"\2"), b"\0")]


def _block(lists: pa.Array, schema: Any) -> Parts:
    """A count and the items, unless there are none; then a zero."""
    offsets = lists.offsets.to_numpy()
    if offsets[0] == offsets[-1]:
        return [b"\0"]
    values = lists.values[offsets[0] : offsets[-1]]
    items = _or_else(write(values, schema), b"")
    _, item_offsets, data = items.buffers()
    bounds = np.frombuffer(item_offsets, np.int32)[offsets - offsets[0]]
    counts = np.diff(offsets).astype(np.int64)
    if counts.all():
        terminators = b"\0"
    else:  # an empty list's count is its terminator
        terminators = pc.if_else(counts > 0, b"\0", b"")
    return [_varints(counts), _binary(bounds, data), terminators]


def _or_else(array: pa.Array, filler: Any) -> pa.Array:
    return array.fill_null(filler) if array.null_count else array


def _varints(numbers: NDArray[np.int64]) -> pa.Array | bytes:
    """Zigzag numbers in groups of 7 bits, lowest first. A set top bit says that more follow."""
    starts_small = len(numbers) > 0 and 0 <= numbers[0] < 64
    if starts_small and (numbers == numbers[0]).all():  # as most lengths and counts are
        return bytes([2 * int(numbers[0])])
    zigzag = ((numbers << 1) ^ (numbers >> 63)).view(np.uint64)
    bits = int(zigzag.max(initial=0)).bit_length()
    width = max(1, math.ceil(bits / 7))
    if width == 1:
        return _binary(np.arange(len(numbers) + 1), zigzag.astype(np.uint8))
    shifted = zigzag[:, None] >> (7 * np.arange(width, dtype=np.uint64))
    used = shifted > 0
    used[:, 0] = True
    low_bits = shifted.astype(np.uint8) & 0x7F
    top_bit = (shifted > 0x7F).view(np.uint8) << 7
    groups = low_bits | top_bit
    offsets = np.append(0, used.sum(axis=1).cumsum())
    return _binary(offsets, groups[used])


def _binary(offsets: NDArray[np.integer], data: Any) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)


def _operand(part: pa.Array | bytes) -> Any:
    return pa.scalar(part, pa.binary()) if isinstance(part, bytes) else part


def _join(parts: Parts, count: int) -> pa.Array:
    """Joins the parts row by row. Neighbouring constants are joined first, and only once."""
    merged: Parts = []
    for part in parts:
        if merged and isinstance(part, bytes) and isinstance(merged[-1], bytes):
            merged[-1] += part
        elif len(part) or not isinstance(part, bytes):
            merged.append(part)
    if len(merged) > 1:
        return pc.call_function("binary_join_element_wise", [*map(_operand, merged), _operand(b"")])
    [only] = merged
    return pa.repeat(only, count) if isinstance(only, bytes) else only
