"""Out-of-distribution rows, by their mean cosine distance to the k nearest reference rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from driftseal.detectors.neighbours.excess import Scores, count_test, tail_test
from driftseal.detectors.neighbours.search import Index, Integers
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
    neighbours: Integers
    """The positions of each row's nearest reference rows, nearest first; -1 if it was left out."""
    neighbour_distances: NDArray[np.float32]


class KNN:
    """Flags rows that score above a percentile of the reference's own scores.

    Rows that are zero or not finite are left out. Raises `ValueError` if too few remain.
    """

    def __init__(
        self, reference: ArrayLike, k: int = 10, percentile: float = 99, alpha: float = 0.05
    ) -> None:
        given = as_matrix(reference, "reference")
        rows, self._positions = _usable(given)
        if not 1 <= k < len(rows):
            raise ValueError(
                f"k must be at least 1 and below the {len(rows)} usable reference rows, not {k}"
            )
        self._alpha = require_alpha(alpha)
        self._dimensions = given.shape[1]
        self._index = Index(rows, k)
        scores = own_scores(self._index, np.arange(len(rows)))
        self.reference_scores = scores[~np.isnan(scores)]
        if not len(self.reference_scores):
            raise ValueError("every reference row points the same way")
        self.score_threshold = float(np.percentile(self.reference_scores, percentile))

    def test(self, live: ArrayLike) -> KNNOutcome:
        """Scores each row, and tests whether the window has too many high scores."""
        given = as_matrix(live, "window", self._dimensions)
        rows, positions = _usable(given)
        if not len(rows):
            raise ValueError("every row of the window is zero, or holds NaN or infinity")
        found = self._index.search(rows)
        distances = np.full((len(given), found.indices.shape[1]), np.nan, np.float32)
        distances[positions] = found.distances
        neighbours = np.full(distances.shape, -1)
        neighbours[positions] = self._positions[found.indices]
        scores = distances.mean(axis=1, dtype=np.float64)
        usable_scores = scores[positions]
        count = count_test(self.reference_scores, usable_scores, self.score_threshold, self._alpha)
        tail = tail_test(self.reference_scores, usable_scores, self._alpha)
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


def own_scores(index: Index, groups: Integers) -> Scores:
    """What each reference row would score if it were new: without itself, its copies or its group.

    Copies after the first get NaN, so that one common vector cannot set the threshold.
    """
    found = index.search_itself(groups)
    counts = (found.indices >= 0).sum(axis=1)
    means = np.nansum(found.distances, axis=1, dtype=np.float64) / np.maximum(counts, 1)
    is_first_copy = found.first_copy == np.arange(len(groups))
    return np.where(is_first_copy & (counts > 0), means, np.nan)


def _usable(matrix: Matrix) -> tuple[Matrix, Indices]:
    norms = lengths(matrix)
    positions = np.flatnonzero(np.isfinite(norms) & (norms > 0))
    if len(positions) < len(matrix):
        matrix = matrix[positions]
    return matrix, positions
