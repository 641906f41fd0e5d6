"""How unsure a classifier was, from its class probabilities."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

# Nearly certain rows should tie, whatever precision their probabilities came in.
_DECIMALS = 5
_MOST_PROBABILITY = 1.001  # with room for rounding


def read_probabilities(
    values: NDArray[np.float64], sizes: NDArray[np.int32]
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Each row's entropy in nats, and its likeliest class. `values` holds the rows end to end.

    Rows are scaled to sum to 1. One value alone is the probability of the second of two classes.
    A row that is empty, all zero or not between 0 and 1 has the entropy NaN.
    """
    entropies = np.full(len(sizes), np.nan)
    likeliest = np.zeros(len(sizes), np.int64)
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes[sizes > 0]):
        rows = np.flatnonzero(sizes == size)
        probabilities = values[starts[rows, None] + np.arange(size)]
        if size == 1:
            probabilities = np.hstack([1 - probabilities, probabilities])
        in_range = (probabilities >= 0) & (probabilities <= _MOST_PROBABILITY)
        is_valid = in_range.all(axis=1) & (probabilities > 0).any(axis=1)
        rows = rows[is_valid]
        probabilities = probabilities[is_valid]
        scaled = probabilities / probabilities.sum(axis=1, keepdims=True)
        entropies[rows] = entr(scaled).sum(axis=1).round(_DECIMALS)
        likeliest[rows] = probabilities.argmax(axis=1)
    return entropies, likeliest
