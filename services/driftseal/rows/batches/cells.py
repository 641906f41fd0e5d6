"""Values of any length, as the record's `Cells` and as Arrow arrays."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

_MISSING = -1
_UNFIT = "\0"  # no id or category may hold it


def to_cells(array: pa.Array) -> dict[str, bytes]:
    """From strings or bytes, with offsets of 32 bits."""
    present = array.drop_null() if array.null_count else array
    _, raw_offsets, data = present.buffers()
    if not len(present):
        return {"lengths": np.full(len(array), _MISSING, "<i4").tobytes(), "data": b""}
    offsets = np.frombuffer(raw_offsets, np.int32, len(present) + 1, 4 * present.offset)
    lengths = offsets[1:] - offsets[:-1]
    if array.null_count:
        given = lengths
        lengths = np.full(len(array), _MISSING, np.int32)
        lengths[array.is_valid().to_numpy(zero_copy_only=False)] = given
    return {"lengths": lengths.tobytes(), "data": data[offsets[0] : offsets[-1]].to_pybytes()}


def read_bytes(cells: Mapping[str, bytes]) -> pa.Array:
    """Raises `ValueError` unless the lengths add up to the data."""
    lengths = np.frombuffer(cells["lengths"], "<i4")
    validity = None
    if lengths.min(initial=0) < 0:
        validity = pa.py_buffer(np.packbits(lengths >= 0, bitorder="little"))
        lengths = lengths.clip(min=0)
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    if offsets[-1] != len(cells["data"]):
        raise ValueError("the lengths do not add up to the data")
    buffers = [validity, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(cells["data"])]
    return pa.Array.from_buffers(pa.binary(), len(lengths), buffers)


def read_texts(cells: Mapping[str, bytes]) -> pa.Array:
    """As `read_bytes`. A value that is not UTF-8 becomes an unfit text, and spoils no other."""
    values = read_bytes(cells)
    if cells["data"].isascii():
        return values.view(pa.string())
    try:
        return values.cast(pa.string())
    except pa.ArrowInvalid:
        return pa.array(map(_text, values.to_pylist()), pa.string())


def _text(value: bytes | None) -> str | None:
    try:
        return None if value is None else value.decode()
    except UnicodeDecodeError:
        return _UNFIT
