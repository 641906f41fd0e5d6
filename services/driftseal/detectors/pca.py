"""Principal components. The rows that they were fitted on spread further along them than fresh rows do."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from driftseal.detectors.samples import Matrix, blocks, lengths
from driftseal.detectors.threads import one_blas_thread

_ROUNDING = 1e-3  # of a vector's length: what half precision can change


@dataclass(frozen=True)
class PCA:
    mean: NDArray[np.float64]
    axes: NDArray[np.float64]  # one a row, widest first
    least_error: NDArray[
        np.float64
    ]  # smaller reconstruction errors are all rounding, and count as equal

    @classmethod
    def fit(cls, rows: Matrix, components: int) -> Self:
        """Fewer components come back where the rows do not spread in as many directions."""
        mean = rows.mean(axis=0, dtype=np.float64)
        least_error = _ROUNDING * np.median(lengths(rows), keepdims=True)
        centred = rows - mean
        wide = len(rows) < rows.shape[1]
        spreads, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
        noise = max(least_error[0] ** 2 * len(rows) / rows.shape[1], spreads[-1] * 1e-10)
        kept = np.flatnonzero(spreads > noise)[::-1][:components]
        axes = (
            vectors[:, kept].T @ centred / np.sqrt(spreads[kept, None])
            if wide
            else vectors[:, kept].T
        )
        signs = np.sign(
            axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)]
        )  # LAPACK may return either
        return cls(mean, np.ascontiguousarray(axes * signs[:, None]), least_error)

    @one_blas_thread()
    def project(self, rows: Matrix) -> NDArray[np.float32]:
        """Each row's components, then its reconstruction error: the length of what they discard.

        Worked in float64, so that copies of a vector are still tied after BLAS has rounded each in its own way.
        """
        projected = np.empty((len(rows), len(self.axes) + 1), np.float32)
        largest = np.finfo(np.float32).max
        for block in blocks(rows):
            centred = rows[block] - self.mean
            along = centred @ self.axes.T
            error = np.sqrt(
                np.maximum(lengths(centred) ** 2 - lengths(along) ** 2, self.least_error**2)
            )
            projected[block] = np.column_stack([along, error]).clip(-largest, largest)
        return projected
