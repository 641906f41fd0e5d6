"""Arrays of counts as bytes, exactly. A count takes about one byte."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Integers = NDArray[np.int64]

_CODEC = pa.Codec("zstd")
_WIDEST = 8  # bytes
_WEIGHTS = 256 ** np.arange(_WIDEST, dtype=np.int64)
_ALL = slice(None)


def pack(counts: Integers) -> bytes:
    """Every count's lowest byte, then every count's next, since the high ones compress well."""
    if not len(counts):
        return b""
    width = max(1, (int(counts.max(initial=0)).bit_length() + 7) // 8)
    planes = counts.astype("<i8").reshape(-1, 1).view(np.uint8).T[:width]
    return bytes([width]) + bytes(_CODEC.compress(planes.tobytes(), asbytes=True))


def unpack(data: bytes, length: int, part: slice = _ALL) -> Integers:
    """That part of the `length` counts that were packed."""
    if not length:
        return np.zeros(0, np.int64)
    width = data[0]
    plain = _CODEC.decompress(data[1:], width * length, asbytes=True)
    planes = np.frombuffer(plain, np.uint8).reshape(width, length)
    counts: Integers = _WEIGHTS[:width] @ planes[:, part]
    return counts
