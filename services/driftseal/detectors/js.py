"""The Jensen-Shannon distance between two sets of counts (Lin 1991)."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import rel_entr


def js_distance(reference: NDArray[np.int64], live: NDArray[np.int64]) -> float:
    """In base 2, so from 0 to 1. Neither set is empty."""
    before, after = reference / reference.sum(), live / live.sum()
    middle = (before + after) / 2
    divergence = float((rel_entr(before, middle) + rel_entr(after, middle)).sum()) / (2 * math.log(2))
    return math.sqrt(min(1.0, max(0.0, divergence)))  # rounding can leave nearly equal counts below zero
