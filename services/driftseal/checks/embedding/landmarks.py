"""Each vector as a few numbers, in which the breaks check looks for sudden changes."""

import numpy as np
import pyarrow as pa

from driftseal.checks.check import FeatureColumns
from driftseal.checks.vectors.usable import Vectors
from driftseal.detectors.neighbours.search import Index
from driftseal.detectors.samples import Doubles, Floats, blocks, lengths
from driftseal.detectors.views import Selection

_MOST_LANDMARKS = 2_000
_NEIGHBOURS = 3
_COPY = 0.01  # of the distance to the next landmark


class Landmarks:
    """A sample of a reference's different vectors, which must be shuffled."""

    def __init__(self, distinct: Selection) -> None:
        self._vectors = distinct[:_MOST_LANDMARKS]
        self._lengths = lengths(self._vectors)
        self._index = Index(self._vectors, min(_NEIGHBOURS + 1, len(self._vectors)))

    def columns(self, vectors: Vectors, rows: int) -> FeatureColumns:
        """NaN for a row without a usable vector. They are rounded, for replay on any machine."""
        distances = np.full(rows, np.nan)
        relative_lengths = np.full(rows, np.nan)
        usual_length = np.median(self._lengths)
        for block in blocks(vectors.matrix) if vectors.tally.usable else ():
            matrix = vectors.matrix[block]
            distances[vectors.positions[block]] = self._distances(matrix)
            relative_lengths[vectors.positions[block]] = lengths(matrix) / usual_length
        return {
            "distance from the baseline": pa.chunked_array([distances.round(4)]),
            "relative length": pa.chunked_array([relative_lengths.round(2)]),
        }

    def _distances(self, matrix: Floats) -> Doubles:
        """The mean cosine distance to the nearest landmarks, other than a copy of the row.

        The baseline's own rows are read this way too, and must not find themselves.
        """
        nearest = self._index.search(matrix).indices
        # BLAS rounds differently on each machine, so it only chooses the neighbours.
        products = np.einsum("ij,ikj->ik", matrix, self._vectors[nearest], dtype=np.float64)
        distances = np.sort(1 - products / self._lengths[nearest] / lengths(matrix)[:, None])
        is_copy = distances[:, 0] < _COPY * distances[:, 1]
        return np.where(is_copy, distances[:, 1:].mean(axis=1), distances[:, :-1].mean(axis=1))
