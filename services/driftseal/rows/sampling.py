"""Samples that are chosen by the rows' values alone, so the order of the rows cannot matter."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from driftseal.detectors.hashes import mix_into
from driftseal.rows.column import Column, Places


def hash_order(columns: Iterable[Column], rows: int) -> Places:
    """The places of the rows, by a hash of their values. Equal rows keep their order."""
    hashes = np.zeros(rows, np.uint64)
    for column in columns:
        mix_into(hashes, _bits(column))
    low_bits = np.uint64(2 ** rows.bit_length() - 1)
    keys = (hashes & ~low_bits) | np.arange(rows, dtype=np.uint64)
    keys.sort()  # far faster than a stable argsort
    return (keys & low_bits).view(np.intp)


def thinned(order: Places, most: int) -> Places:
    """Evenly spaced, so that rows which are equal keep their share."""
    if len(order) <= most:
        return order
    return order[np.arange(most) * len(order) // most]


def _bits(column: Column) -> NDArray[np.uint64]:
    values = column.texts.codes if column.is_text else column.numbers
    bits = values.view(np.uint64)
    bits.flags.writeable = False  # as Arrow's are, so the loop is compiled for one kind of array
    return bits
