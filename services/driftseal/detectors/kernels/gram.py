"""The Gaussian kernel between all pairs of rows.

Only the half below the diagonal is stored, in horizontal strips of float32.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from driftseal.detectors.samples import (
    Floats,
    Indices,
    Matrix,
    as_matrix,
    fingerprints,
    finite_rows,
    shuffle,
)
from driftseal.detectors.threads import one_blas_thread, shared_out

MAXIMUM_ROWS = 8_000  # on each side: 512 MB when both are full
_STRIP_ROWS = 256
_UPPER_ROWS = 1_024  # of the half above the diagonal, for each thread at a time
_BELOW_DIAGONAL = np.tri(_STRIP_ROWS, k=-1, dtype=np.float32)
_BANDWIDTH_ROWS = 500
_FURTHEST = 1e6  # bandwidths; keeps squares within float32


@dataclass(frozen=True)
class Gram:
    """The kernel matrix of a reference's n rows, then a window's m. Its diagonal counts as 0."""

    strips: list[Floats]
    sums: NDArray[np.float64]  # of each row
    n: int
    m: int
    keys: NDArray[np.uint64]  # the window's fingerprints, which seed its permutations
    left_out: int
    places: Indices  # of each row, among the finite rows that its side was given as

    def lower_times(self, weights: Floats) -> Floats:
        """The half below the diagonal, times each column of weights."""
        product = np.empty_like(weights)

        def multiply(strip: Floats) -> None:
            np.matmul(strip, weights[: strip.shape[1]], out=product[_rows_of(strip)])

        shared_out(multiply, self.strips)
        return product

    def times(self, weights: Floats) -> Floats:
        """The whole matrix, times each column of weights."""
        product = self.lower_times(weights)

        def add_upper(start: int) -> None:
            for strip in self.strips:
                upper = strip[:, start : start + _UPPER_ROWS].T
                product[start : start + len(upper)] += upper @ weights[_rows_of(strip)]

        shared_out(add_upper, range(0, len(product), _UPPER_ROWS))
        return product


class Kernel:
    """exp(-|x - y|² / bandwidth²), computed once among the reference's rows.

    The default bandwidth is the median distance between different reference rows. A side with more
    than `maximum_rows` is sampled.
    """

    def __init__(
        self, reference: ArrayLike, bandwidth: float | None = None, maximum_rows: int = MAXIMUM_ROWS
    ) -> None:
        if maximum_rows < 2 or not (bandwidth is None or 0 < bandwidth < np.inf):
            raise ValueError("maximum_rows must be at least 2, and a bandwidth above 0")
        self._maximum_rows = maximum_rows
        given = as_matrix(reference, "reference")
        rows, _, self._places = self._sample(given, "reference")
        self.left_out = len(given) - len(rows)
        # Rows are centred, because float32 loses small distances far from the origin.
        self._centre = np.median(rows[:_BANDWIDTH_ROWS], axis=0)
        if bandwidth is None:
            bandwidth = _median_distance(rows[:_BANDWIDTH_ROWS].astype(np.float64) - self._centre)
        self.bandwidth = bandwidth
        self._points = self._lift(rows)
        self._strips = _strips(self._points, 0)
        self._sums = _row_sums(self._strips)

    def with_window(self, live: ArrayLike) -> Gram:
        """Adds a window's rows. Raises `ValueError` if they do not fit the reference."""
        given = as_matrix(live, "window", len(self._centre))
        rows, keys, places = self._sample(given, "window")
        n = len(self._points)
        strips = _strips(np.concatenate([self._points, self._lift(rows)]), n)
        sums = _row_sums(strips)
        sums[:n] += self._sums
        left_out = len(given) - len(rows)
        places = np.concatenate([self._places, places])
        return Gram(self._strips + strips, sums, n, len(rows), keys, left_out, places)

    def distance(self, kernel: float) -> float:
        """Between two rows that have this kernel. It is infinite for 0."""
        return self.bandwidth * math.sqrt(-math.log(kernel)) if kernel else math.inf

    def _sample(self, given: Matrix, name: str) -> tuple[Matrix, NDArray[np.uint64], Indices]:
        rows = finite_rows(given, name)
        keys = fingerprints(rows)
        places = shuffle(keys)[: self._maximum_rows]
        return rows[places], keys, places

    def _lift(self, rows: Matrix) -> Floats:
        """Each scaled row x as (x, |x|², 1), so that one product gives the whole exponent."""
        with np.errstate(over="ignore"):
            in_bandwidths = (rows - self._centre) / self.bandwidth
        scaled = in_bandwidths.clip(-_FURTHEST, _FURTHEST).astype(np.float32)
        squares = np.einsum("ij,ij->i", scaled, scaled)
        return np.column_stack([scaled, squares, np.ones(len(rows), np.float32)])


@one_blas_thread()
def _median_distance(rows: NDArray[np.float64]) -> float:
    products = rows @ rows.T
    own = np.diag(products) + np.diag(products)[:, None]
    squares = own - 2 * products
    different = squares[squares > 1e-12 * own]
    return float(np.sqrt(np.median(different))) if len(different) else 1.0


def _strips(points: Floats, first: int) -> list[Floats]:
    """The strips for the lifted points from `first` on."""

    def strip_from(start: int) -> Floats:
        rows = points[start : start + _STRIP_ROWS]
        # (2x, -1, -|x|²) · (y, |y|², 1) = -|x - y|²
        left = np.column_stack([2 * rows[:, :-2], -rows[:, -1], -rows[:, -2]])
        strip: Floats = left @ points[: start + len(rows)].T
        # An exponent above 0 is rounding. One far below gives subnormal floats, which are slow.
        np.exp(strip.clip(-30, 0, out=strip), out=strip)
        strip[:, start:] *= _BELOW_DIAGONAL[: len(rows), : len(rows)]
        return strip

    return shared_out(strip_from, range(first, len(points), _STRIP_ROWS))


def _rows_of(strip: Floats) -> slice:
    return slice(strip.shape[1] - len(strip), strip.shape[1])


@one_blas_thread()
def _row_sums(strips: list[Floats]) -> NDArray[np.float64]:
    sums = np.zeros(strips[-1].shape[1])
    for strip in strips:
        sums[_rows_of(strip)] += strip.sum(axis=1)
        sums[: strip.shape[1]] += np.ones(len(strip), np.float32) @ strip
    return sums
