"""Correlations between columns of coarse ranks: small whole numbers, whose sums are exact."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from driftseal.detectors.loops import compiled_when_busy, together
from driftseal.detectors.threads import one_blas_thread

_CUTS = 7
_EIGHTHS = np.arange(1, _CUTS + 1)
_EXACT_ROWS = 2**24 // _CUTS**2  # as many products as float32 can add without rounding


def octiles(ordered: NDArray[np.float64]) -> NDArray[np.float64]:
    """The 7 values that cut a sorted sample into eighths. NaN for an empty one."""
    if not len(ordered):
        return np.full(_CUTS, np.nan)
    return ordered[_EIGHTHS * len(ordered) // (_CUTS + 1)]


@compiled_when_busy(steps=lambda values, *_: 25 + len(values) // 40)
def coarse_ranks(
    values: NDArray[np.float64], cuts: NDArray[np.float64], into: NDArray[np.float32]
) -> None:
    """Fills `into` with the cuts under each value, less those over it: -7 to 7, and 0 for NaN."""
    for row in together(0, len(values)):
        value = values[row]
        rank = 0
        for at in range(_CUTS):
            # No `if`: in Python `value` is a whole array, and compiled code would branch.
            rank += 1 * (value > cuts[at]) - (value < cuts[at])
        into[row] = rank


@dataclass(frozen=True)
class RankSums:
    """They are exact, so the sums of a table's parts add up to the table's."""

    count: int
    sums: NDArray[np.float64]  # of each column
    products: NDArray[np.float64]  # of each pair

    @classmethod
    def of(cls, ranks: NDArray[np.float32]) -> Self:
        """`ranks` has a row for each column."""
        columns, count = ranks.shape
        sums = np.zeros(columns)
        products = np.zeros((columns, columns))
        with one_blas_thread():
            for start in range(0, count, _EXACT_ROWS):
                block = ranks[:, start : start + _EXACT_ROWS]
                sums += block @ np.ones(block.shape[1], np.float32)
                products += block @ block.T
        return cls(count, sums, products)

    def __add__(self, other: Self) -> Self:
        count = self.count + other.count
        return type(self)(count, self.sums + other.sums, self.products + other.products)

    def moments(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The means and covariances."""
        covariances = (self.products - self.sums[:, None] * self.sums / self.count) / self.count
        return self.sums / self.count, covariances


def correlations(covariances: NDArray[np.float64]) -> NDArray[np.float64]:
    """The correlation matrix. It is NaN for every pair with a constant column."""
    variances = covariances.diagonal()
    spreads = np.sqrt(np.where(variances > 1e-9, variances, np.nan))
    found: NDArray[np.float64] = covariances / (spreads[:, None] * spreads)
    return found
