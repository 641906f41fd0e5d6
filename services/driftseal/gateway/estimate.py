"""About how many rows a refused body or row stood for, so that coverage can count them."""

import zlib
from typing import Any

from pydantic_core import from_json

from driftseal.contracts.limits import REFUSED_ROWS
from driftseal.gateway.shapes import Row
from driftseal.rows.layout import Layout

_SAMPLE_BYTES = 2 * 2**20  # small enough to parse, whatever it holds
_PACKED_TIME_CHARACTERS = 8 * 4 / 3  # in base64
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_QUOTED_FIELDS = [f'"{name}"'.encode() for name in Row.__annotations__]
_FIELDS_OF_ONE_ROW = Row.__annotations__.keys() - {"features"}  # which may hold a batch's

# Typical sizes, for a body of which nothing can be read.
_COMPRESSION_RATIO = 5
_BARE_ROW_BYTES = 60
_VALUE_BYTES = 20
_ARRAY_BYTES = 4_000  # an embedding, or a response's log probabilities


def typical_row_bytes(allowlist: Layout) -> int:
    """The size of a monitor's row as JSON."""
    names = (*allowlist.numeric, *allowlist.categorical)
    size = _BARE_ROW_BYTES + sum(len(name) + _VALUE_BYTES for name in names)
    if allowlist.embedding or allowlist.topk:
        size += _ARRAY_BYTES
    return size + _ARRAY_BYTES * len(allowlist.embeddings)


def rows_in_body(received: bytes, size: int, is_compressed: bool, row_bytes: int) -> int:
    """For a body of `size` bytes, of which `received` is all, the start or nothing."""
    text, sampled_bytes = _sample(received, is_compressed)
    if text:
        rows = _rows_in_text(text, row_bytes) * size / sampled_bytes
    elif is_compressed:
        rows = size * _COMPRESSION_RATIO / row_bytes
    else:
        rows = size / row_bytes
    return min(max(1, round(rows)), REFUSED_ROWS)


def rows_in_value(value: Any) -> int:
    """For parsed JSON that is no row: it may be a whole batch, such as {"rows": [...]}."""
    match value:
        case bytes():  # a line that is not JSON
            return max(1, _most_repeated_field(value))
        case {"features": dict(), "time": list(times)}:  # columns
            return max(1, len(times))
        case {"features": dict(), "time": {"int64": str(packed)}}:
            return max(1, round(len(packed) / _PACKED_TIME_CHARACTERS))
        case {"features": dict()}:
            return 1
        case {"instances": list(rows)} | {"predictions": list(rows)}:
            return max(1, len(rows))
        case {"shape": [int(count), *_], "data": list(data)}:  # a KServe tensor
            return max(1, min(count, len(data)))
        case {"inputs": [{"shape": _} as tensor, *_]} | {"outputs": [{"shape": _} as tensor, *_]}:
            return rows_in_value(tensor)
        case dict():
            others = [inner for key, inner in value.items() if key not in _FIELDS_OF_ONE_ROW]
            return max(map(rows_in_value, others), default=1)
        case list():
            rows = [item for item in value if isinstance(item, dict | list)]
            return max(1, len(rows))
    return 1


def _sample(received: bytes, is_compressed: bool) -> tuple[bytes, int]:
    """The start of the body's text, and how many received bytes that took. Empty if unreadable."""
    inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:  # whatever the header says, since KServe's logger does not declare gzip
        text = inflater.decompress(received, _SAMPLE_BYTES)
    except zlib.error:
        text = b"" if is_compressed else received[:_SAMPLE_BYTES]
        return text, len(text)
    unread = inflater.unused_data or inflater.unconsumed_tail
    return text, max(1, len(received) - len(unread))


def _rows_in_text(text: bytes, row_bytes: int) -> float:
    try:
        document = from_json(text)
    except ValueError:
        lines = text.strip().count(b"\n") + 1
        return _most_repeated_field(text) or max(lines, len(text) / row_bytes)
    return rows_in_value(document)


def _most_repeated_field(text: bytes) -> int:
    return max(map(text.count, _QUOTED_FIELDS))
