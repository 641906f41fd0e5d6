"""Rows that repeat others but for noise, as when one text is embedded twice on a GPU."""

import numpy as np
from numpy.typing import NDArray

_COMPARED_COLUMNS = 32
_NEAR = 0.002  # of the mean squared distance between two rows
_ROWS_AT_ONCE = 2_000
_SIGNED_COLUMNS = 14
_MOST_TRIES = 3


class NearCopies:
    def __init__(self, originals: NDArray[np.float32]) -> None:
        """Rows are principal components, the largest first, so the first few tell them apart."""
        self._originals = originals[:, :_COMPARED_COLUMNS].astype(np.float64)
        self._squares = (self._originals**2).sum(axis=1)
        spread = self._originals.var(axis=0).sum() if len(originals) else 0.0
        self._limit = _NEAR * 2 * spread

    def among(self, rows: NDArray[np.float32]) -> NDArray[np.bool_]:
        """Which of these rows are near copies of an original."""
        found = np.zeros(len(rows), np.bool_)
        for start in range(0, len(rows) if len(self._originals) else 0, _ROWS_AT_ONCE):
            block = rows[start : start + _ROWS_AT_ONCE, :_COMPARED_COLUMNS].astype(np.float64)
            partial = block @ (-2 * self._originals.T)
            partial += self._squares
            nearest = partial.min(axis=1) + (block**2).sum(axis=1)
            found[start : start + _ROWS_AT_ONCE] = nearest < self._limit
        return found


def retries(rows: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Which rows are the second or third copy of a row that has no more copies than that.

    Such copies are one draw from the traffic, and tests that take them for several alarm too often.
    A row with many copies is common, or a flood, so all of those count. The time is linear: copies
    nearly always have the same signs in their first columns, and then sort next to each other.
    """
    found = np.zeros(len(rows), np.bool_)
    if len(rows) < 2:
        return found
    columns = rows[:, :_COMPARED_COLUMNS].astype(np.float64)
    columns -= columns.mean(axis=0)
    signs = columns[:, :_SIGNED_COLUMNS] > 0
    buckets = signs @ (1 << np.arange(signs.shape[1]))
    order = np.lexsort((columns[:, -1], buckets))
    steps = (np.diff(columns[order], axis=0) ** 2).sum(axis=1)
    limit = _NEAR * 2 * columns.var(axis=0).sum()
    is_copy = np.append(False, steps < limit)
    # In few dimensions, rows that merely lie close are commoner at a greater distance.
    if np.count_nonzero(steps < 10 * limit) > 1.5 * np.count_nonzero(is_copy):
        return found
    groups = np.cumsum(~is_copy)
    found[order] = is_copy & (np.bincount(groups)[groups] <= _MOST_TRIES)
    return found
