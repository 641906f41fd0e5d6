"""Out-of-distribution rows: those whose mean cosine distance to their k nearest reference rows is unusually large."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from driftseal.detectors.neighbours.excess import Scores, count_test, tail_test
from driftseal.detectors.neighbours.search import Index, Whole
from driftseal.detectors.outcome import Outcome, require_alpha
from driftseal.detectors.samples import Indices, Matrix, as_matrix, lengths

_COUNT_SHARE = 0.1  # of alpha; the tail test sees nearly all that the count sees, and more


@dataclass(frozen=True, kw_only=True)
class KNNOutcome(Outcome):
    """The headline figures say whether the window holds more far rows than chance allows."""

    scores: Scores
    """One for each row given; NaN for a row that was left out."""
    score_threshold: float
    flagged: NDArray[np.bool_]
    neighbours: Whole
    """Each row's nearest reference rows, by position, nearest first; -1 for a row that was left out."""
    neighbour_distances: NDArray[np.float32]


class KNN:
    def __init__(
        self, reference: ArrayLike, k: int = 10, percentile: float = 99, alpha: float = 0.05
    ) -> None:
        given = as_matrix(reference, "reference")
        rows, self._positions = _usable(given)
        if not 1 <= k < len(rows):
            raise ValueError(
                f"k must be at least 1 and below the {len(rows)} usable reference rows, not {k}"
            )
        self._alpha, self._dimensions, self._index = (
            require_alpha(alpha),
            given.shape[1],
            Index(rows, k),
        )
        scores = own_scores(self._index, np.arange(len(rows)))
        self.reference_scores = scores[~np.isnan(scores)]
        if not len(self.reference_scores):
            raise ValueError("every reference row points the same way")
        self.score_threshold = float(np.percentile(self.reference_scores, percentile))

    def test(self, live: ArrayLike) -> KNNOutcome:
        given = as_matrix(live, "window", self._dimensions)
        rows, positions = _usable(given)
        if not len(rows):
            raise ValueError("every row of the window is zero, or holds NaN or infinity")
        found = self._index.search(rows)
        distances = np.full((len(given), found.indices.shape[1]), np.nan, np.float32)
        neighbours = np.full(distances.shape, -1)
        distances[positions], neighbours[positions] = (
            found.distances,
            self._positions[found.indices],
        )
        scores = distances.mean(axis=1, dtype=np.float64)
        count = count_test(
            self.reference_scores, scores[positions], self.score_threshold, self._alpha
        )
        tail = tail_test(self.reference_scores, scores[positions], self._alpha)
        return KNNOutcome(
            distance=count.distance,
            effect=max(count.effect, tail.effect),
            p_value=min(1.0, count.p_value / _COUNT_SHARE, tail.p_value / (1 - _COUNT_SHARE)),
            threshold=self._alpha,
            left_out=len(given) - len(rows),
            scores=scores,
            score_threshold=self.score_threshold,
            flagged=scores > self.score_threshold,
            neighbours=neighbours,
            neighbour_distances=distances,
        )


def own_scores(index: Index, groups: Whole) -> Scores:
    """What each reference row would score if it were new: without itself, its copies or its group.

    Copies after the first get NaN, so that one common vector cannot set the threshold.
    """
    found = index.search_itself(groups)
    counts = (found.indices >= 0).sum(axis=1)
    scored = (found.first_copy == np.arange(len(groups))) & (counts > 0)
    return np.where(
        scored, np.nansum(found.distances, axis=1, dtype=np.float64) / np.maximum(counts, 1), np.nan
    )


def _usable(matrix: Matrix) -> tuple[Matrix, Indices]:
    norms = lengths(matrix)
    positions = np.flatnonzero(np.isfinite(norms) & (norms > 0))
    return matrix if len(positions) == len(matrix) else matrix[positions], positions
