"""Maximum mean discrepancy (Gretton et al. 2012). The distance is the unbiased estimate of its square."""

import math

import numpy as np
from numpy.typing import NDArray

from driftseal.detectors.kernels.gram import Floats, Gram
from driftseal.detectors.kernels.permutation import KernelTest
from driftseal.detectors.outcome import Outcome

_ROUNDING = 3e-7  # of float32 sums: deals that differ by less are tied


class MMD(KernelTest):
    def judge(self, gram: Gram) -> Outcome:
        n, m, everything = gram.n, gram.m, gram.sums.sum()

        def squared_mmd(deals: Floats) -> NDArray[np.float64]:
            # The smaller side's sum is taken directly; by subtraction it would drown in the larger one's rounding.
            side, size, rest = (deals, m, n) if m <= n else (1 - deals, n, m)
            within = 2 * np.einsum("ij,ij->j", side, gram.lower_times(side), dtype=np.float64)
            across = np.einsum("i,ij->j", gram.sums, side) - within
            others = everything - within - 2 * across
            alike = within / (size * (size - 1)) + others / (rest * (rest - 1))
            return np.asarray(alike - 2 * across / (n * m), np.float64)

        distance, p_value = self._permute(gram, squared_mmd, _ROUNDING)
        effect = math.sqrt(min(1, max(0, distance)))
        return Outcome(
            distance=distance,
            effect=effect,
            p_value=p_value,
            threshold=self._alpha,
            left_out=gram.left_out,
        )
