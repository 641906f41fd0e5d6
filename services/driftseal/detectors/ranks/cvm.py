"""The two-sample Cramér-von Mises test (Anderson 1962), which sums the squared gap."""

import numpy as np

from driftseal.detectors.ranks.dimensions import ByDimension
from driftseal.detectors.ranks.quadratic import QuadraticLaw
from driftseal.detectors.ranks.walk import weighted_squared_gaps
from driftseal.detectors.samples import Doubles, Matrix

_LIMIT = QuadraticLaw(
    roots=(np.pi * np.arange(1, 25)) ** 2, determinant=lambda u: np.sin(np.sqrt(u)) / np.sqrt(u)
)


class CVM(ByDimension):
    """On untied data, the statistic and asymptotic p-value of SciPy's `cramervonmises_2samp`."""

    def _compare(self, reference: Matrix, live: Matrix) -> tuple[Doubles, Doubles, Doubles]:
        n = reference.shape[1]
        m = live.shape[1]
        pooled = n + m
        pairs = n * m
        squared_gaps = weighted_squared_gaps(reference, live, np.ones(pooled))
        statistics = squared_gaps / (float(pairs) * pooled**2)
        effects = np.sqrt(3 * statistics * pooled / pairs)

        # Rescaled from its exact mean and variance to those of the limit law: 1/6 and 1/45.
        mean = (1 + 1 / pooled) / 6
        size_term = 4 * pairs * pooled - 3 * (n**2 + m**2) - 2 * pairs
        variance = (pooled + 1) * size_term / (180 * pooled**2 * pairs)
        rescaled = 1 / 6 + (statistics - mean) / np.sqrt(45 * variance)
        return statistics, effects, _LIMIT.tail(rescaled)
