"""Canonical order, and the digest that names rows whatever file format held them."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.contracts.canonical import sha256
from driftseal.rows.layout import ID

_BITS_OF_NEGATIVE_ZERO = -(2**63)


def sorted_by_id(rows: pa.Table) -> pa.Table:
    """Bytewise. Rows that share an id keep their order."""
    if rows.num_rows < 2 or pc.all(pc.less_equal(rows[ID][:-1], rows[ID][1:])).as_py():
        return rows
    return rows.take(pc.sort_indices(rows[ID]))


class RowDigest:
    """A digest that does not depend on how rows are cut into chunks and files.

    Each column's values, lengths and nulls are streams of bytes, with one running hash each.
    """

    def __init__(self) -> None:
        self._count = 0
        self._streams: defaultdict[str, Any] = defaultdict(hashlib.sha256)

    def update(self, rows: pa.Table) -> None:
        self._count += rows.num_rows
        for name, column in zip(rows.column_names, rows.columns, strict=True):
            for chunk in filter(len, column.chunks):
                for stream, data in _streams(chunk):
                    self._streams[f"{stream}:{name}"].update(data)

    def hexdigest(self) -> str:
        streams = (
            b"%s\0%s" % (name.encode(), stream.digest())
            for name, stream in sorted(self._streams.items())
        )
        return sha256(b"%d\0%s" % (self._count, b"".join(streams)))


def row_digest(parts: Iterable[pa.Table]) -> str:
    digest = RowDigest()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()


def _streams(array: pa.Array) -> Iterator[tuple[str, Any]]:
    """The bytes of an array's content, free of padding, offsets and what lies under nulls."""
    kind = array.type
    if kind == pa.float64():
        yield "values", _canonical(array.to_numpy(zero_copy_only=False))
        return
    if array.null_count:
        yield "nulls", array.is_null().to_numpy(zero_copy_only=False)
        array = array.drop_null()
    else:
        yield "nulls", bytes(len(array))
    if not len(array):
        return
    if pa.types.is_struct(kind):
        yield from _nested(array.flatten())
    elif pa.types.is_list(kind) or pa.types.is_map(kind):
        offsets = array.offsets.to_numpy()
        yield "lengths", (offsets[1:] - offsets[:-1]).astype("<i8")
        yield from _nested([array.values[offsets[0] : offsets[-1]]])
    elif kind in (pa.string(), pa.large_binary()):
        _, raw_offsets, data = array.buffers()
        offset_type = np.int32 if kind == pa.string() else np.int64
        offsets = np.frombuffer(raw_offsets, offset_type, array.offset + len(array) + 1)
        offsets = offsets[array.offset :]
        yield "lengths", (offsets[1:] - offsets[:-1]).astype("<i8")
        yield "values", data[int(offsets[0]) : int(offsets[-1])] if data else b""
    else:
        yield "values", array.cast(pa.int64()).to_numpy()


def _canonical(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    """With one pattern of bits for zero, and one for NaN. Most columns need no copy for that."""
    if np.isnan(numbers.min()) or numbers.view(np.int64).min() == _BITS_OF_NEGATIVE_ZERO:
        numbers = numbers + 0.0
        numbers[np.isnan(numbers)] = np.nan
    return numbers


def _nested(children: list[pa.Array]) -> Iterator[tuple[str, Any]]:
    for at, child in enumerate(children):
        if not len(child):
            continue
        for stream, data in _streams(child):
            yield f"{at}.{stream}", data
