"""A domain classifier: can a row be told to be live from the other rows alone?

A row's score is its mean kernel with the live rows, less that with the reference's, leaving the row
itself out. The test asks whether high scores are commoner among live rows. That finds a small new
group, which MMD loses by averaging all scores.
"""

import math

import numpy as np

from driftseal.detectors.kernels.gram import Gram
from driftseal.detectors.kernels.permutation import KernelTest, true_labels
from driftseal.detectors.outcome import Outcome
from driftseal.detectors.samples import Doubles, Floats
from driftseal.detectors.threads import one_blas_thread

_ROUNDING = 1e-4  # in standard deviations of a score
_HIGH_SCORE = 1  # likewise
_LEAST_VARIANCE = 1e-6


class DomainClassifier(KernelTest):
    """The distance is the AUROC. The effect is how much commoner high scores are in live rows."""

    def judge(self, gram: Gram) -> Outcome:
        scorer = _Scorer(gram)
        _, p_value = self._permute(gram, scorer.excess_of_high_scores, _ROUNDING)
        scores = scorer.true_scores()
        reference = np.sort(scores[: gram.n])
        live = scores[gram.n :]
        twice_ranks = reference.searchsorted(live, "left") + reference.searchsorted(live, "right")
        excess = (live > _HIGH_SCORE).mean() - (reference > _HIGH_SCORE).mean()
        return Outcome(
            distance=float(twice_ranks.mean() / (2 * gram.n)),
            effect=max(0.0, float(excess)),
            p_value=p_value,
            threshold=self._alpha,
            left_out=gram.left_out,
        )


def liveness(gram: Gram) -> Floats:
    """Each row's score: high where live rows are commoner, and low where the reference's are."""
    return _Scorer(gram).true_scores()


class _Scorer:
    """Scores every row under any labelling, in standard deviations of a score without drift."""

    def __init__(self, gram: Gram) -> None:
        self._gram = gram
        rows = gram.n + gram.m
        # These centre the kernel. Without that, rows in dense places would always score high.
        means = gram.sums / (rows - 1)
        self._offsets = (means - means.mean() / 2).astype(np.float32)
        squares = 2 * sum(map(_sum_of_squares, gram.strips))
        variance = squares / (rows * (rows - 1)) - means.mean() ** 2 - 2 * means.var()
        self._deviation = math.sqrt(max(variance, _LEAST_VARIANCE) * (1 / gram.n + 1 / gram.m))

    def weights(self, is_live: Floats) -> Floats:
        """1/m for a live row, and -1/n for a reference row."""
        gram = self._gram
        return is_live * np.float32(1 / gram.m + 1 / gram.n) - np.float32(1 / gram.n)

    def scores(self, weights: Floats) -> Floats:
        with one_blas_thread():
            common = self._offsets @ weights
        centred: Floats = self._gram.times(weights) - common + 2 * self._offsets[:, None] * weights
        return centred / np.float32(self._deviation)

    def true_scores(self) -> Floats:
        weights = self.weights(true_labels(self._gram))
        return self.scores(weights[:, None])[:, 0].round(3)

    def excess_of_high_scores(self, is_live: Floats) -> Doubles:
        weights = self.weights(is_live)
        above = np.maximum(self.scores(weights) - _HIGH_SCORE, 0)
        excess: Doubles = np.einsum("ij,ij->j", above, weights, dtype=float)
        return excess


def _sum_of_squares(strip: Floats) -> float:
    return float(np.einsum("ij,ij->i", strip, strip).sum(dtype=np.float64))
