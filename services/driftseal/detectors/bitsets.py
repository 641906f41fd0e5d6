"""Sets of rows as bits, 64 to a word, so that many intersections are counted at once."""

import numpy as np
from numpy.typing import NDArray

from driftseal.detectors.loops import compiled_when_busy, shared_bits, together

Bits = NDArray[np.uint64]


def pack(masks: NDArray[np.bool_]) -> Bits:
    """Along the last axis."""
    packed = np.packbits(masks, axis=-1)
    words = np.zeros((*packed.shape[:-1], -(-packed.shape[-1] // 8)), np.uint64)
    words.view(np.uint8)[..., : packed.shape[-1]] = packed
    return words


def count(sets: Bits) -> NDArray[np.int64]:
    """The size of each set."""
    sizes: NDArray[np.int64] = np.bitwise_count(sets).sum(axis=-1, dtype=np.uint32).astype(np.int64)
    return sizes


@compiled_when_busy(steps=lambda some, others: len(others) * (10 + some.size // 500))
def count_shared(some: Bits, others: Bits) -> NDArray[np.int64]:
    """How many rows each of `some` shares with each of `others`."""
    shared = np.empty((len(some), len(others)), np.int64)
    for at in together(0, len(some)):
        for other in range(len(others)):
            shared[at, other] = shared_bits(some[at], others[other])
    return shared
