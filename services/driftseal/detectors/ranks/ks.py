"""The two-sample Kolmogorov-Smirnov test on every dimension, which takes the largest gap."""

import math

import numpy as np
from scipy.special import kolmogorov

from driftseal.detectors.ks import ks_p_value
from driftseal.detectors.ranks.dimensions import ByDimension
from driftseal.detectors.ranks.walk import largest_gaps
from driftseal.detectors.samples import Doubles, Matrix

_EXACT_PAIRS = 10**7  # the budget for exact p-values, each of which costs n * m


class KS(ByDimension):
    """Distances equal those of SciPy's `ks_2samp`, and so does the smallest p-value.

    In small samples all p-values do. In large ones the others come from the limit law, with
    Hodges's (1958) correction for the sizes.
    """

    def _compare(self, reference: Matrix, live: Matrix) -> tuple[Doubles, Doubles, Doubles]:
        n = reference.shape[1]
        m = live.shape[1]
        gaps = largest_gaps(reference, live)
        correction = (max(n, m) + 2 * min(n, m) - 3 * math.gcd(n, m)) / 6
        p_values = kolmogorov((gaps + correction) / math.sqrt(n * m * (n + m)))
        largest_first = np.unique(gaps)[::-1]
        exact_count = max(1, _EXACT_PAIRS // (n * m))
        for gap in largest_first[:exact_count]:
            p_values[gaps == gap] = ks_p_value(int(gap), n, m)
        distances = gaps / (n * m)
        return distances, distances, p_values
