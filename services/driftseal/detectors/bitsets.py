"""Sets of rows as bits, 64 to a word, so that many intersections are counted at once."""

import numpy as np
from numpy.typing import NDArray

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


def count_shared(some: Bits, others: Bits) -> NDArray[np.int64]:
    """How many rows each of `some` shares with each of `others`."""
    shared = np.zeros((len(some), len(others)), np.uint32)
    for word, other_word in zip(some.T.copy(), others.T.copy(), strict=True):
        shared += np.bitwise_count(word[:, None] & other_word)
    return shared.astype(np.int64)
