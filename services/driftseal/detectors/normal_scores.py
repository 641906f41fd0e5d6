"""Van der Waerden's rank test (1952), which is sharper than KS for a shift of all values.

In large samples it is as sharp as the t-test on the best scale for it, such as the logarithms
of lognormal lengths, without knowing that scale.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

_FEWEST_VALUES = 20  # with fewer, the normal approximation is poor in the tails


def normal_scores_p_value(reference: NDArray[np.float64], live: NDArray[np.float64]) -> float:
    """Two-sided. Equal values share the score of their mean rank. Both samples are finite."""
    n = len(reference)
    m = len(live)
    values, ties = np.unique(np.concatenate([reference, live]), return_counts=True)
    # Where most values are equal, only the few others carry any information.
    untied_share = 1 - ties.max() / (n + m)
    if min(n, m) * untied_share < _FEWEST_VALUES:
        return 1.0
    mean_ranks = ties.cumsum() - (ties - 1) / 2
    scores = ndtri(mean_ranks / (n + m + 1))
    scores -= math.fsum(scores * ties) / (n + m)
    total = math.fsum(scores[values.searchsorted(live)])
    variance = math.fsum(scores**2 * ties) * n * m / ((n + m) * (n + m - 1))
    return math.erfc(abs(total) / math.sqrt(2 * variance))
