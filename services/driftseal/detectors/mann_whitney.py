"""The Mann-Whitney test (1947), which is sharper than KS for a shift of the whole distribution."""

import math

import numpy as np
from numpy.typing import NDArray

_FEWEST_VALUES = 20  # with fewer, the normal approximation is poor in the tails


def mann_whitney_p_value(reference: NDArray[np.float64], live: NDArray[np.float64]) -> float:
    """Two-sided, corrected for ties and continuity. Both samples are sorted and finite."""
    n = len(reference)
    m = len(live)
    _, ties = np.unique(np.concatenate([reference, live]), return_counts=True)
    # Where most values are equal, only the few others carry any information.
    untied_share = 1 - ties.max() / (n + m)
    if min(n, m) * untied_share < _FEWEST_VALUES:
        return 1.0
    below = int(reference.searchsorted(live, "left").sum())
    at_most = int(reference.searchsorted(live, "right").sum())
    excess = abs(below + at_most - n * m) / 2
    tied = math.fsum(ties.astype(np.float64) ** 3 - ties) / ((n + m) * (n + m - 1))
    deviation = math.sqrt(n * m * (n + m + 1 - tied) / 12)
    return math.erfc(max(0.0, excess - 0.5) / deviation / math.sqrt(2))
