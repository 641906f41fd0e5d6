"""Rows that repeat others but for noise, as when one text is embedded twice on a GPU."""

import numpy as np
from numpy.typing import NDArray

_COMPARED_COLUMNS = 32
_NEAR = 0.002  # of the mean squared distance between two rows
_ROWS_AT_ONCE = 2_000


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
