"""The two-sample Anderson-Darling test (Pettitt 1976), which weighs the tails most."""

import numpy as np

from driftseal.detectors.ranks.dimensions import ByDimension
from driftseal.detectors.ranks.quadratic import QuadraticLaw
from driftseal.detectors.ranks.walk import weighted_squared_gaps
from driftseal.detectors.samples import Doubles, Matrix

_LIMIT = QuadraticLaw(
    roots=np.arange(1.0, 31) * np.arange(2.0, 32),
    determinant=lambda u: -np.cos(np.pi / 2 * np.sqrt(1 + 4 * u)) / (np.pi * u),
)


class AndersonDarling(ByDimension):
    """The Anderson-Darling test on every dimension."""

    def _compare(self, reference: Matrix, live: Matrix) -> tuple[Doubles, Doubles, Doubles]:
        n = reference.shape[1]
        m = live.shape[1]
        ranks = np.arange(1.0, n + m)
        weights = np.append(1 / (ranks * ranks[::-1]), 0)
        statistics = weighted_squared_gaps(reference, live, weights) / (n * m)
        effects = np.sqrt(statistics * (n + m) / (n * m))
        return statistics, effects, _LIMIT.tail(statistics)
