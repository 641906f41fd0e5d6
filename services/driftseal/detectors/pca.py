"""Principal component analysis, with each row's reconstruction error."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from driftseal.detectors.samples import Doubles, Floats, Mask, Matrix, Rows, blocks, lengths
from driftseal.detectors.threads import one_blas_thread

_ROUNDING = 1e-3  # of a vector's length: what half precision can change
_MOST_FITTED_ROWS = 4_000


def fitted_half(rows: int) -> Mask:
    """Which of so many shuffled rows to fit on, to keep the rest fresh. Of many, under half."""
    return np.arange(rows) < min(rows // 2, _MOST_FITTED_ROWS)


@dataclass(frozen=True)
class PCA:
    """A fitted projection."""

    mean: Doubles
    axes: Doubles  # one a row, in order of falling variance
    least_error: Doubles  # smaller reconstruction errors are all rounding, and count as equal

    @classmethod
    def fit(cls, rows: Matrix, components: int) -> Self:
        """Fewer components come back where the rows do not spread in as many directions."""
        count, dimensions = rows.shape
        mean = rows.mean(axis=0, dtype=np.float64)
        least_error = _ROUNDING * np.median(lengths(rows), keepdims=True)
        centred = rows - mean
        is_wide = count < dimensions
        products = centred @ centred.T if is_wide else centred.T @ centred  # the smaller one
        eigenvalues, eigenvectors = np.linalg.eigh(products)
        noise = max(least_error[0] ** 2 * count / dimensions, eigenvalues[-1] * 1e-10)
        chosen = np.flatnonzero(eigenvalues > noise)[::-1][:components]
        axes = eigenvectors[:, chosen].T
        if is_wide:
            axes = axes @ centred / np.sqrt(eigenvalues[chosen, None])
        # LAPACK may return an axis or its negative, so each one's largest entry is made positive.
        largest_entries = axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)]
        axes = np.ascontiguousarray(axes * np.sign(largest_entries)[:, None])
        return cls(mean, axes, least_error)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Doubles]) -> Self | None:
        """None unless they include those of `as_arrays`."""
        if "axes" not in arrays:
            return None
        return cls(arrays["mean"], arrays["axes"], arrays["least_error"])

    def as_arrays(self) -> dict[str, Doubles]:
        return asdict(self)

    @one_blas_thread()
    def project(self, rows: Rows) -> Floats:
        """Each row's components, then its reconstruction error: the length of what they discard.

        It works in float64, so that BLAS's rounding does not break the ties between copies.
        """
        projected = np.empty((len(rows), len(self.axes) + 1), np.float32)
        largest = np.finfo(np.float32).max
        for block in blocks(rows):
            centred = rows[block] - self.mean
            along = centred @ self.axes.T
            squared_error = lengths(centred) ** 2 - lengths(along) ** 2
            error = np.sqrt(np.maximum(squared_error, self.least_error**2))
            projected[block] = np.column_stack([along, error]).clip(-largest, largest)
        return projected
