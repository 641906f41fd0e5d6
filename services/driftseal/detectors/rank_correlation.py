"""Correlations between columns of coarse ranks. The ranks are small whole numbers, so that every sum is exact."""

import numpy as np
from numpy.typing import NDArray

from driftseal.detectors.loops import compiled_when_busy, together
from driftseal.detectors.threads import one_blas_thread

_CUTS = 7
_EIGHTHS = np.arange(1, _CUTS + 1)
_EXACT_ROWS = 2**24 // _CUTS**2  # as many products as float32 can add without rounding


def octiles(ordered: NDArray[np.float64]) -> NDArray[np.float64]:
    return (
        ordered[_EIGHTHS * len(ordered) // (_CUTS + 1)] if len(ordered) else np.full(_CUTS, np.nan)
    )


@compiled_when_busy(steps=lambda values, *_: 25 + len(values) // 40)
def coarse_ranks(
    values: NDArray[np.float64], cuts: NDArray[np.float64], into: NDArray[np.float32]
) -> None:
    """The cuts under each value, less those over it: from -7 to 7, and 0 for NaN."""
    for row in together(0, len(values)):
        value, rank = values[row], 0
        for at in range(_CUTS):
            rank += 1 * (value > cuts[at]) - (value < cuts[at])
        into[row] = rank


@one_blas_thread()
def moments(ranks: NDArray[np.float32]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The means and covariances of the rows of `ranks`."""
    sums, products, count = np.zeros(len(ranks)), np.zeros((len(ranks), len(ranks))), ranks.shape[1]
    for start in range(0, count, _EXACT_ROWS):
        block = ranks[:, start : start + _EXACT_ROWS]
        sums += block @ np.ones(block.shape[1], np.float32)
        products += block @ block.T
    return sums / count, (products - sums[:, None] * sums / count) / count


def correlations(covariances: NDArray[np.float64]) -> NDArray[np.float64]:
    """NaN beside a constant."""
    spreads = np.sqrt(np.where(covariances.diagonal() > 1e-9, covariances.diagonal(), np.nan))
    found: NDArray[np.float64] = covariances / (spreads[:, None] * spreads)
    return found
