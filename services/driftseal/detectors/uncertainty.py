"""How unsure a classifier was, from its class probabilities."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

_DECIMALS = 5  # so that the precision of the probabilities does not split the many rows that are all but certain


def read_probabilities(
    values: NDArray[np.float64], sizes: NDArray[np.int32]
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Each row's entropy in nats, and its likeliest class. `values` holds the rows end to end.

    Rows are scaled to sum to 1. One value alone is the chance of the second of two classes. A row that is empty, all
    zero or not between 0 and 1 has the entropy NaN.
    """
    entropies, likeliest = np.full(len(sizes), np.nan), np.zeros(len(sizes), np.int64)
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes[sizes > 0]):
        rows = np.flatnonzero(sizes == size)
        chances = values[starts[rows, None] + np.arange(size)]
        chances = np.hstack([1 - chances, chances]) if size == 1 else chances
        valid = ((chances >= 0) & (chances <= 1.001)).all(axis=1) & (chances > 0).any(axis=1)
        rows, chances = rows[valid], chances[valid]
        entropies[rows] = (
            entr(chances / chances.sum(axis=1, keepdims=True)).sum(axis=1).round(_DECIMALS)
        )
        likeliest[rows] = chances.argmax(axis=1)
    return entropies, likeliest
