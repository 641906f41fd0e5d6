"""What one window's result hands to the next: all that was learned of the windows before."""

import base64
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pyarrow as pa

from driftseal.checks.breaks.series import Floats

_CODEC = "zstd"
_STORED = np.dtype("<f2")


@dataclass
class Memory:
    """An array of each kind, with a number for each series. Half precision keeps a result small."""

    level: Floats
    """Where the series has been of late, apart from its cycle. NaN until it has had a value."""
    slow_level: Floats
    """Where it has been over a longer time. Any value between the two levels is expected."""
    rise: Floats
    """How far above its level it usually comes."""
    fall: Floats
    held: Floats
    """For how many windows in a row its feature has been broken, so that it has learned nothing."""
    former: Floats
    """Its level before a break that has lasted. NaN without one."""
    former_age: Floats
    """The windows since that break last stood out."""

    @classmethod
    def blank(cls, series: int) -> Self:
        unknown = np.full(series, np.nan)
        zeros = np.zeros(series)
        return cls(unknown, unknown, zeros, zeros, zeros, unknown, zeros)

    def table(self) -> Floats:
        return np.array([getattr(self, field.name) for field in fields(self)])

    @classmethod
    def of_table(cls, table: Floats) -> Self:
        return cls(*table.reshape(len(fields(cls)), -1))


def pack(numbers: Floats) -> str:
    """As text for a signed result."""
    compressed = pa.compress(numbers.astype(_STORED).tobytes(), _CODEC)
    return base64.b64encode(compressed).decode()


def unpack(text: str) -> Floats:
    stream = pa.input_stream(pa.py_buffer(base64.b64decode(text)), _CODEC)
    return np.frombuffer(stream.read(), _STORED).astype(np.float64)
