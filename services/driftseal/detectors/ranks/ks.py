"""The two-sample Kolmogorov-Smirnov test on every dimension, which takes the largest gap."""

import math

import numpy as np
from scipy.special import kolmogorov

from driftseal.detectors.ks import ks_p_value
from driftseal.detectors.ranks.dimensions import ByDimension
from driftseal.detectors.ranks.walk import largest_gaps
from driftseal.detectors.samples import Doubles, Matrix

_EXACT_PAIRS = 10**7  # an exact p-value costs in step with n m


class KS(ByDimension):
    """Distances equal those of SciPy's `ks_2samp`, and so does the smallest p-value; in small samples, every one.

    The other p-values come from the limit law, with Hodges's (1958) correction for the sizes.
    """

    def _compare(self, reference: Matrix, live: Matrix) -> tuple[Doubles, Doubles, Doubles]:
        n, m = reference.shape[1], live.shape[1]
        gaps = largest_gaps(reference, live)
        correction = (max(n, m) + 2 * min(n, m) - 3 * math.gcd(n, m)) / 6
        p_values = kolmogorov((gaps + correction) / math.sqrt(n * m * (n + m)))
        for gap in np.unique(gaps)[::-1][: max(1, _EXACT_PAIRS // (n * m))]:
            p_values[gaps == gap] = ks_p_value(int(gap), n, m)
        return gaps / (n * m), gaps / (n * m), p_values
