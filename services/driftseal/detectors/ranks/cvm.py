"""The two-sample Cramér-von Mises test (Anderson 1962), which sums the squared gap over the whole distribution."""

import numpy as np

from driftseal.detectors.ranks.dimensions import ByDimension
from driftseal.detectors.ranks.quadratic import QuadraticLaw
from driftseal.detectors.ranks.walk import weighted_squared_gaps
from driftseal.detectors.samples import Doubles, Matrix

_LIMIT = QuadraticLaw((np.pi * np.arange(1, 25)) ** 2, lambda u: np.sin(np.sqrt(u)) / np.sqrt(u))


class CVM(ByDimension):
    """On untied data, the statistic and asymptotic p-value of SciPy's `cramervonmises_2samp`."""

    def _compare(self, reference: Matrix, live: Matrix) -> tuple[Doubles, Doubles, Doubles]:
        n, m = reference.shape[1], live.shape[1]
        pooled, pairs = n + m, n * m
        statistics = weighted_squared_gaps(reference, live, np.ones(pooled)) / (
            float(pairs) * pooled**2
        )
        mean = (1 + 1 / pooled) / 6
        variance = (
            (pooled + 1)
            * (4 * pairs * pooled - 3 * (n**2 + m**2) - 2 * pairs)
            / (180 * pooled**2 * pairs)
        )
        p_values = _LIMIT.tail(1 / 6 + (statistics - mean) / np.sqrt(45 * variance))
        return statistics, np.sqrt(3 * statistics * pooled / pairs), p_values
