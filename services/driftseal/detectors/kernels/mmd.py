"""Maximum mean discrepancy (Gretton et al. 2012)."""

import math

import numpy as np
from numpy.typing import NDArray

from driftseal.detectors.kernels.gram import Gram
from driftseal.detectors.kernels.permutation import KernelTest
from driftseal.detectors.outcome import Outcome
from driftseal.detectors.samples import Floats

_ROUNDING = 3e-7  # of float32 sums: permutations that differ by less are tied


class MMD(KernelTest):
    """The distance is the unbiased estimate of the squared MMD, and the effect is its root."""

    def judge(self, gram: Gram) -> Outcome:
        n = gram.n
        m = gram.m
        everything = gram.sums.sum()
        smaller = min(n, m)
        larger = max(n, m)

        def squared_mmd(is_live: Floats) -> NDArray[np.float64]:
            # The smaller side is summed directly. By subtraction, rounding would swamp its sum.
            side = is_live if m <= n else 1 - is_live
            in_smaller = 2 * np.einsum("ij,ij->j", side, gram.lower_times(side), dtype=np.float64)
            across = np.einsum("i,ij->j", gram.sums, side) - in_smaller
            in_larger = everything - in_smaller - 2 * across
            within = in_smaller / (smaller * (smaller - 1)) + in_larger / (larger * (larger - 1))
            return np.asarray(within - 2 * across / (n * m), np.float64)

        distance, p_value = self._permute(gram, squared_mmd, _ROUNDING)
        effect = math.sqrt(min(1, max(0, distance)))
        return Outcome(
            distance=distance,
            effect=effect,
            p_value=p_value,
            threshold=self._alpha,
            left_out=gram.left_out,
        )
