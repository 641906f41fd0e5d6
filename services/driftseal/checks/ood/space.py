"""Where distances are measured: among the vectors as they are, or among their components."""

import numpy as np

from driftseal.checks.check import Arrays
from driftseal.checks.ood.policy import OodPolicy
from driftseal.detectors.pca import PCA, fitted_half
from driftseal.detectors.samples import Mask, Rows
from driftseal.detectors.views import Selection


class Space:
    @staticmethod
    def prepare(policy: OodPolicy, reference: Selection) -> Arrays:
        if not policy.components:
            return {}
        return PCA.fit(reference[fitted_half(len(reference))], policy.components).as_arrays()

    def __init__(self, prepared: Arrays) -> None:
        self._pca = PCA.from_arrays(prepared)

    def place(self, vectors: Rows) -> Rows:
        if self._pca is None:
            return vectors
        projected = self._pca.project(vectors)
        # A small constant stands for the reconstruction error, so that the mean has a direction.
        projected[:, -1] = self._pca.least_error
        return projected

    def fitted(self, reference_rows: int) -> Mask:
        """The reference rows that the components favour, whose own scores are no guide."""
        if self._pca is None:
            return np.zeros(reference_rows, np.bool_)
        return fitted_half(reference_rows)
