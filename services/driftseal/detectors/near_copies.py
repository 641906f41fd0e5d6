"""Rows that repeat others but for noise, as when one text is embedded twice on a GPU."""

import numpy as np
from numpy.typing import NDArray

from driftseal.detectors.samples import Indices

COMPARED_COLUMNS = 32
_NEAR = 0.002  # of the mean squared distance between two rows
_ROWS_AT_ONCE = 2_000
_SIGNED_COLUMNS = 14
_SIGN_OFFSETS = (0, 14, 7, 18)  # the first signed column of each pass


class NearCopies:
    """Finds the near copies of a fixed set of rows."""

    def __init__(self, originals: NDArray[np.float32]) -> None:
        """Rows are principal components, the largest first, so the first few tell them apart."""
        self._originals = originals[:, :COMPARED_COLUMNS].astype(np.float64)
        self._squares = (self._originals**2).sum(axis=1)
        variance = self._originals.var(axis=0).sum() if len(originals) else 0.0
        self._limit = _NEAR * 2 * variance

    def among(self, rows: NDArray[np.float32]) -> NDArray[np.bool_]:
        """Which of these rows are near copies of an original."""
        found = np.zeros(len(rows), np.bool_)
        if not len(self._originals):
            return found
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            block = rows[start : start + _ROWS_AT_ONCE, :COMPARED_COLUMNS].astype(np.float64)
            partial = block @ (-2 * self._originals.T)
            partial += self._squares
            nearest = partial.min(axis=1) + (block**2).sum(axis=1)
            found[start : start + _ROWS_AT_ONCE] = nearest < self._limit
        return found


def group_near_copies(rows: NDArray[np.float32]) -> Indices:
    """A group number for each row, which its near copies share. Numbers run from 0 without gaps.

    It takes a few sorts, and compares no row with more than its neighbours in them.
    """
    groups = np.arange(len(rows))
    if len(rows) < 2:
        return groups
    columns = rows[:, :COMPARED_COLUMNS].astype(np.float64)
    columns -= columns.mean(axis=0)
    limit = _NEAR * 2 * columns.var(axis=0).sum()

    order, steps = _sort_by_signs(columns, _SIGN_OFFSETS[0])
    copies = np.count_nonzero(steps < limit)
    # In few dimensions rows lie close by chance. Unlike copies, many more then lie a bit further.
    if not copies or np.count_nonzero(steps < 10 * limit) > 1.5 * copies:
        return groups
    groups, columns = _join(columns, order, steps < limit)

    # Noise flips the sign of a value near 0, which splits a group. Other columns rejoin it.
    for offset in _SIGN_OFFSETS[1:]:
        order, steps = _sort_by_signs(columns, offset)
        joined, columns = _join(columns, order, steps < limit)
        groups = joined[groups]
    return groups


def _sort_by_signs(
    columns: NDArray[np.float64], offset: int
) -> tuple[Indices, NDArray[np.float64]]:
    """An order that puts most copies side by side, and the squared distances along it."""
    signs = columns[:, offset : offset + _SIGNED_COLUMNS] > 0
    buckets = signs @ (1 << np.arange(signs.shape[1]))
    order = np.lexsort((columns[:, -1], buckets))
    steps = (np.diff(columns[order], axis=0) ** 2).sum(axis=1)
    return order, steps


def _join(
    columns: NDArray[np.float64], order: Indices, repeats_previous: NDArray[np.bool_]
) -> tuple[Indices, NDArray[np.float64]]:
    """Each row's group number, and one row of each group."""
    starts_group = np.append(True, ~repeats_previous)
    groups = np.empty(len(order), np.intp)
    groups[order] = np.cumsum(starts_group) - 1
    return groups, columns[order[starts_group]]
