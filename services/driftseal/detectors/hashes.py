"""A hash of each row, built a column at a time."""

import numpy as np
from numpy.typing import NDArray

from driftseal.detectors.loops import compiled_when_busy, together

_ODD = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


@compiled_when_busy(steps=lambda hashes, _: 5 + len(hashes) // 500)
def mix_into(hashes: NDArray[np.uint64], column: NDArray[np.uint64]) -> None:
    for row in together(0, len(hashes)):
        joined = hashes[row] ^ column[row]
        hashes[row] = (joined ^ (joined >> _HALF)) * _ODD
