"""Each vector as a few numbers, in which the breaks check looks for sudden changes."""

import numpy as np
import pyarrow as pa

from driftseal.checks.check import FeatureColumns
from driftseal.checks.vectors.usable import Vectors
from driftseal.detectors.near_copies import group_near_copies
from driftseal.detectors.neighbours.search import Index
from driftseal.detectors.samples import Doubles, Floats, Rows, blocks, lengths
from driftseal.detectors.views import Selection

_MOST_LANDMARKS = 2_000
_NEIGHBOURS = 8
_LANDMARKS_PER_PEER = 4
_LEAST_DISTANCE = 1e-6
_COPY = 0.05  # of the distance to the next nearest row


class Landmarks:
    """A sample of a reference's different vectors, which must be shuffled."""

    def __init__(self, distinct: Selection) -> None:
        self._vectors = distinct[:_MOST_LANDMARKS]
        self._usual_length = np.median(lengths(self._vectors))

    def columns(self, vectors: Vectors, rows: int) -> FeatureColumns:
        """NaN for a row without a usable vector. They are rounded, for replay on any machine."""

        def column(values: Doubles) -> pa.ChunkedArray:
            by_position = np.full(rows, np.nan)
            by_position[vectors.positions] = values
            return pa.chunked_array([by_position])

        matrix = vectors.matrix
        sizes = np.concatenate([lengths(matrix[block]) for block in blocks(matrix)])
        distances = _mean_distances(matrix, self._vectors, _NEIGHBOURS)
        return {
            "distance from the baseline": column(distances.round(4)),
            "novelty": column(self._novelty(matrix).round(6)),
            "relative length": column((sizes / self._usual_length).round(2)),
        }

    def _novelty(self, matrix: Selection) -> Doubles:
        """How much nearer each row is to its window's other rows, its peers, than to landmarks.

        On both sides its neighbours are the same share of the rows, so the size of a window does
        not move it. Chance brings rows together most easily in dense places, so those weigh less.
        """
        candidates = matrix[:_MOST_LANDMARKS]
        _, firsts = np.unique(group_near_copies(candidates), return_index=True)
        peers = candidates[np.sort(firsts)[: len(self._vectors) // _LANDMARKS_PER_PEER]]
        landmarks = self._vectors[: _LANDMARKS_PER_PEER * len(peers)]
        to_landmarks = _mean_distances(matrix, landmarks, _LANDMARKS_PER_PEER * _NEIGHBOURS)
        to_peers = _mean_distances(matrix, peers, _NEIGHBOURS)
        ratios = (to_landmarks + _LEAST_DISTANCE) / (to_peers + _LEAST_DISTANCE)
        novelty: Doubles = to_landmarks**2 * np.log(ratios)
        return novelty


def _mean_distances(rows: Rows, others: Floats, count: int) -> Doubles:
    """Each row's mean cosine distance to so many nearest others. NaN if there are too few.

    A row's own copy is left out, since the baseline's rows are read this way too.
    """
    if len(others) <= count or not len(rows):
        return np.full(len(rows), np.nan)
    nearest = Index(others, count + 1).search(rows).indices
    other_lengths = lengths(others)
    distances = np.empty(nearest.shape)
    # BLAS rounds differently on each machine, so it only chooses the neighbours.
    for block in blocks(rows):
        own = rows[block]
        own_lengths = lengths(own)
        for rank, places in enumerate(nearest[block].T):
            products = np.einsum("ij,ij->i", own, others[places], dtype=np.float64)
            distances[block, rank] = 1 - products / (own_lengths * other_lengths[places])
    distances.sort(axis=1)
    is_copy = distances[:, 0] < _COPY * distances[:, 1]
    kept = np.where(is_copy[:, None], distances[:, 1:], distances[:, :-1])
    means: Doubles = kept.mean(axis=1)
    return means
