"""The kernel between all pairs of rows. Only the half below the diagonal is kept, in strips of float32."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from driftseal.detectors.samples import (
    Matrix,
    as_matrix,
    fingerprints,
    finite_rows,
    seeded_by,
    shuffle,
)
from driftseal.detectors.threads import one_blas_thread, shared_out

Floats = NDArray[np.float32]

MAXIMUM_ROWS = 8_000  # on each side: 512 MB when both are full
_STRIP_ROWS, _UPPER_ROWS = 256, 1_024
_BELOW_DIAGONAL = np.tri(_STRIP_ROWS, k=-1, dtype=np.float32)
_BANDWIDTH_ROWS = 500
_FURTHEST = 1e6  # bandwidths; keeps squares within float32


@dataclass(frozen=True)
class Gram:
    """Of the reference's n rows, then a window's m. A row's kernel with itself counts as 0."""

    strips: list[Floats]
    sums: NDArray[np.float64]  # of each row
    n: int
    m: int
    keys: NDArray[np.uint64]  # the window's fingerprints, which seed its permutations
    left_out: int

    def lower_times(self, weights: Floats) -> Floats:
        """The kept half, times one column of weights for each deal."""
        product = np.empty_like(weights)
        shared_out(
            lambda strip: np.matmul(strip, weights[: strip.shape[1]], out=product[_rows_of(strip)]),
            self.strips,
        )
        return product

    def times(self, weights: Floats) -> Floats:
        product = self.lower_times(weights)

        def add_upper(start: int) -> None:
            for strip in self.strips:
                upper = strip[:, start : start + _UPPER_ROWS].T
                product[start : start + len(upper)] += upper @ weights[_rows_of(strip)]

        shared_out(add_upper, range(0, len(product), _UPPER_ROWS))
        return product

    def random(self) -> np.random.PCG64:
        return seeded_by(self.keys)


class Kernel:
    """exp(-|x - y|² / bandwidth²). Without a bandwidth, it is the median distance between different reference rows."""

    def __init__(
        self, reference: ArrayLike, bandwidth: float | None = None, maximum_rows: int = MAXIMUM_ROWS
    ) -> None:
        if maximum_rows < 2 or not (bandwidth is None or 0 < bandwidth < np.inf):
            raise ValueError("maximum_rows must be at least 2, and a bandwidth above 0")
        self._maximum_rows = maximum_rows
        given = as_matrix(reference, "reference")
        rows, _ = self._sample(given, "reference")
        self.left_out = len(given) - len(rows)
        self._centre = np.median(
            rows[:_BANDWIDTH_ROWS], axis=0
        )  # float32 loses small distances far from the origin
        self.bandwidth = bandwidth or _median_distance(
            rows[:_BANDWIDTH_ROWS].astype(np.float64) - self._centre
        )
        self._points = self._lift(rows)
        self._strips = _strips(self._points, 0)
        self._sums = _row_sums(self._strips)

    def with_window(self, live: ArrayLike) -> Gram:
        given = as_matrix(live, "window", len(self._centre))
        rows, keys = self._sample(given, "window")
        n = len(self._points)
        strips = _strips(np.concatenate([self._points, self._lift(rows)]), n)
        sums = _row_sums(strips)
        sums[:n] += self._sums
        return Gram(self._strips + strips, sums, n, len(rows), keys, len(given) - len(rows))

    def _sample(self, given: Matrix, name: str) -> tuple[Matrix, NDArray[np.uint64]]:
        rows = finite_rows(given, name)
        keys = fingerprints(rows)
        return rows[shuffle(keys)[: self._maximum_rows]], keys

    def _lift(self, rows: Matrix) -> Floats:
        """With two more columns, one product gives the whole exponent."""
        with np.errstate(over="ignore"):
            scaled = (
                ((rows - self._centre) / self.bandwidth)
                .clip(-_FURTHEST, _FURTHEST)
                .astype(np.float32)
            )
        return np.column_stack(
            [scaled, np.einsum("ij,ij->i", scaled, scaled), np.ones(len(rows), np.float32)]
        )


@one_blas_thread()
def _median_distance(rows: NDArray[np.float64]) -> float:
    products = rows @ rows.T
    own = np.diag(products) + np.diag(products)[:, None]
    squares = own - 2 * products
    different = squares[squares > 1e-12 * own]
    return float(np.sqrt(np.median(different))) if len(different) else 1.0


def _strips(points: Floats, first: int) -> list[Floats]:
    def strip_from(start: int) -> Floats:
        rows = points[start : start + _STRIP_ROWS]
        strip: Floats = (
            np.column_stack([2 * rows[:, :-2], -rows[:, -1], -rows[:, -2]])
            @ points[: start + len(rows)].T
        )
        # Above 0 is rounding. Far below, float32 turns subnormal, and products with it crawl.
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
