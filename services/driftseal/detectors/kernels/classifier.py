"""A domain classifier: can a row be told to be live from the other rows alone?

A row's score is its mean kernel with the live rows, less that with the reference's, leaving the row itself out.
The test asks whether high scores are commoner among live rows. MMD averages all scores, and a small new group drowns.
"""

import math

import numpy as np
from numpy.typing import NDArray

from driftseal.detectors.kernels.gram import Floats, Gram
from driftseal.detectors.kernels.permutation import KernelTest, real_deal
from driftseal.detectors.outcome import Outcome
from driftseal.detectors.threads import one_blas_thread

_ROUNDING = 1e-4  # in standard deviations of a score
_LEAST_SPREAD = 1e-6


class DomainClassifier(KernelTest):
    """The distance is the classifier's AUROC. The effect is how much commoner high scores are among live rows."""

    def judge(self, gram: Gram) -> Outcome:
        n, m = gram.n, gram.m
        # The kernel is centred on the fly. Otherwise rows in dense places would score high under every deal.
        means = gram.sums / (n + m - 1)
        offsets = (means - means.mean() / 2).astype(np.float32)
        squares = 2 * sum(
            float(np.einsum("ij,ij->i", strip, strip).sum(dtype=np.float64))
            for strip in gram.strips
        )
        variance = squares / ((n + m) * (n + m - 1)) - means.mean() ** 2 - 2 * means.var()
        by_chance = math.sqrt(max(variance, _LEAST_SPREAD) * (1 / n + 1 / m))

        def weigh(deals: Floats) -> Floats:
            return deals * np.float32(1 / m + 1 / n) - np.float32(1 / n)

        def score(weights: Floats) -> Floats:
            with one_blas_thread():
                common = offsets @ weights
            scores: Floats = gram.times(weights) - common + 2 * offsets[:, None] * weights
            return scores / np.float32(by_chance)

        def excess_of_high_scores(deals: Floats) -> NDArray[np.float64]:
            weights = weigh(deals)
            excess: NDArray[np.float64] = np.einsum(
                "ij,ij->j", np.maximum(score(weights) - 1, 0), weights, dtype=float
            )
            return excess

        _, p_value = self._permute(gram, excess_of_high_scores, _ROUNDING)
        scores = score(weigh(real_deal(gram))[:, None])[:, 0].round(3)
        reference, live = np.sort(scores[:n]), scores[n:]
        beaten = reference.searchsorted(live, "left") + reference.searchsorted(live, "right")
        return Outcome(
            distance=float(beaten.mean() / (2 * n)),
            effect=max(0.0, float((live > 1).mean() - (reference > 1).mean())),
            p_value=p_value,
            threshold=self._alpha,
            left_out=gram.left_out,
        )
