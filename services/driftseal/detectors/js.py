"""The Jensen-Shannon distance between two sets of counts (Lin 1991)."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import rel_entr


def js_distance(reference: NDArray[np.int64], live: NDArray[np.int64]) -> float:
    """In base 2, so from 0 to 1. Neither set is empty."""
    return js_distance_of_shares(reference / reference.sum(), live / live.sum())


def js_distance_of_shares(before: NDArray[np.float64], after: NDArray[np.float64]) -> float:
    """The same, from shares that each sum to 1."""
    middle = (before + after) / 2
    terms = rel_entr(before, middle) + rel_entr(after, middle)
    divergence = float(np.add.reduce(terms)) / (2 * math.log(2))
    return math.sqrt(min(1.0, max(0.0, divergence)))  # rounding can take it below 0
