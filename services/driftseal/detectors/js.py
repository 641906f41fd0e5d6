"""The Jensen-Shannon distance between two sets of counts (Lin 1991)."""

import math

import numpy as np
from numpy.typing import NDArray


def js_distance(reference: NDArray[np.int64], live: NDArray[np.int64]) -> float:
    """In base 2, so from 0 to 1. Neither set is empty."""
    shares = np.stack([reference / reference.sum(), live / live.sum()])
    ratios = np.divide(2 * shares, shares.sum(axis=0), out=np.ones_like(shares), where=shares > 0)
    divergence = float((shares * np.log2(ratios)).sum()) / 2
    return math.sqrt(min(1.0, max(0.0, divergence)))  # rounding can leave nearly equal counts below zero
