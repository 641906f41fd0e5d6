"""Rows cut into windows of event time."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray


def groups(keys: NDArray[np.integer]) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Each distinct key, ascending, with its positions in their first order."""
    if not len(keys):
        return
    if (keys == keys[0]).all():
        yield int(keys[0]), np.arange(len(keys))
        return
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    bounds = [0, *(np.flatnonzero(ordered[1:] != ordered[:-1]) + 1).tolist(), len(keys)]
    for at, key in enumerate(ordered[bounds[:-1]].tolist()):
        yield key, order[bounds[at] : bounds[at + 1]]


def window_starts(times: NDArray[np.int64], length: int) -> NDArray[np.int64]:
    """Windows begin at whole multiples of their length since 1970."""
    return times - times % length
