"""Rows cut into windows of event time."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from driftseal.contracts.time import DAY, MONTH, window_start


def groups(keys: NDArray[np.integer]) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Each distinct key, ascending, with its positions in their first order."""
    if not len(keys):
        return
    if (keys == keys[0]).all():
        yield int(keys[0]), np.arange(len(keys))
        return
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    changes = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    bounds = [0, *changes.tolist(), len(keys)]
    for at, key in enumerate(ordered[bounds[:-1]].tolist()):
        yield key, order[bounds[at] : bounds[at + 1]]


def window_starts(times: NDArray[np.int64], length: int) -> NDArray[np.int64]:
    """`window_start` of each time."""
    is_in_months = length % MONTH == 0
    if not is_in_months:
        return times - times % length
    days, day_of = np.unique(times - times % DAY, return_inverse=True)
    return np.array([window_start(day, length) for day in days.tolist()], np.int64)[day_of]
