"""The two-sample Anderson-Darling test (Pettitt 1976), which weighs the squared gap most in the tails."""

import numpy as np

from driftseal.detectors.ranks.dimensions import ByDimension
from driftseal.detectors.ranks.quadratic import QuadraticLaw
from driftseal.detectors.ranks.walk import weighted_squared_gaps
from driftseal.detectors.samples import Doubles, Matrix

_LIMIT = QuadraticLaw(
    np.arange(1.0, 31) * np.arange(2.0, 32),
    lambda u: -np.cos(np.pi / 2 * np.sqrt(1 + 4 * u)) / (np.pi * u),
)


class AndersonDarling(ByDimension):
    def _compare(self, reference: Matrix, live: Matrix) -> tuple[Doubles, Doubles, Doubles]:
        n, m = reference.shape[1], live.shape[1]
        ranks = np.arange(1.0, n + m)
        statistics = weighted_squared_gaps(
            reference, live, np.append(1 / (ranks * ranks[::-1]), 0)
        ) / (n * m)
        return statistics, np.sqrt(statistics * (n + m) / (n * m)), _LIMIT.tail(statistics)
