"""New topics: places where live rows have more live neighbours than chance allows.

Reference and window share one graph of nearest neighbours, as in Schilling (1986) and Henze (1988).
Those tests add up all rows. This one adds up only the most crowded, so it finds a few small groups,
even where they lie between known ones and no row is far from the reference.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from driftseal.detectors.kernels.gram import Gram
from driftseal.detectors.kernels.permutation import KernelTest, random_labels, true_labels
from driftseal.detectors.loops import compiled
from driftseal.detectors.outcome import Outcome
from driftseal.detectors.samples import Doubles, Floats, seeded_by

_NEIGHBOURS = 20
_HIGH_CROWDING = 1  # in standard deviations
_TIE = 0.002  # kernels that differ by less, as those of near copies do, count as equal
_LEAST_SPREAD = 0.01  # of a row's weights; keeps a row with hardly any from scoring
_ROUNDING = 1e-4
_SAMPLED_LABELLINGS = 16


class NewTopics(KernelTest):
    """The distance is the live rows' mean squared excess of crowding.

    The effect is the share of live rows that are crowded, less the share that chance crowds.
    """

    def judge(self, gram: Gram) -> Outcome:
        graph = NeighbourGraph(gram)

        def excess(is_live: Floats) -> Floats:
            return np.maximum(graph.crowding(is_live) - _HIGH_CROWDING, 0) * is_live

        def squared_excess(is_live: Floats) -> Doubles:
            return np.asarray((excess(is_live) ** 2).sum(axis=0, dtype=np.float64) / gram.m)

        distance, p_value = self._permute(gram, squared_excess, _ROUNDING / gram.m)
        crowded = np.minimum(excess(true_and_random_labels(gram)), 1).sum(axis=0) / gram.m
        return Outcome(
            distance=distance,
            effect=max(0.0, float(crowded[0] - crowded[1:].mean())),
            p_value=p_value,
            threshold=self._alpha,
            left_out=gram.left_out,
        )


class NeighbourGraph:
    """Each row of a kernel matrix, linked to its nearest. Labels play no part in it."""

    def __init__(self, gram: Gram) -> None:
        rows = gram.n + gram.m
        self._live_share = gram.m / rows
        self.kernels = np.zeros((rows, _NEIGHBOURS + 1), np.float32)
        """Each row's highest kernels, in falling order. The last only bounds the neighbourhood."""
        self.neighbours = np.zeros(self.kernels.shape, np.int32)
        floors = np.zeros(rows, np.float32)
        for strip in gram.strips:
            _merge_strip(strip, self.kernels, self.neighbours, floors)

        # Weights fade to 0 at the bound. So neither ties nor rounding, which may favour one
        # side's rows, decide who is a neighbour.
        weights = np.maximum(self.kernels - floors[:, None] - _TIE, 0)
        weights /= weights.sum(axis=1, keepdims=True) + _TIE
        starts = np.arange(rows + 1) * weights.shape[1]
        directed = csr_array((weights.ravel(), self.neighbours.ravel(), starts), (rows, rows))
        self._weights = directed + directed.T
        spreads = np.sqrt(self._weights.power(2).sum(axis=1)) + _LEAST_SPREAD
        self._deviations = spreads[:, None] * math.sqrt(self._live_share * (1 - self._live_share))

    def crowding(self, is_live: Floats) -> Floats:
        """How much of each row's neighbourhood is live, in standard deviations above chance.

        Both have a column for each labelling.
        """
        scores: Floats = self.gather(is_live - self._live_share) / self._deviations
        return scores

    def gather(self, values: Floats) -> Floats:
        """For each row, the weighted sum of its neighbours' values."""
        sums: Floats = self._weights @ values
        return sums


def true_and_random_labels(gram: Gram) -> Floats:
    """A column of the true labels, and then a few permutations that show what chance gives."""
    permuted = random_labels(gram, seeded_by(gram.keys), _SAMPLED_LABELLINGS)
    return np.column_stack([true_labels(gram), permuted])


@compiled()
def _merge_strip(
    strip: Floats, kernels: Floats, neighbours: NDArray[np.int32], floors: Floats
) -> None:
    """Offers each pair to both of its rows' sorted lists. `floors` has each list's last kernel."""
    last = kernels.shape[1] - 1
    start = strip.shape[1] - len(strip)
    for later in range(start, strip.shape[1]):
        for earlier in range(later):
            kernel = strip[later - start, earlier]
            if kernel <= min(floors[later], floors[earlier]):
                continue
            for row, other in ((later, earlier), (earlier, later)):
                if kernel <= floors[row]:
                    continue
                place = last
                while place and kernels[row, place - 1] < kernel:
                    kernels[row, place] = kernels[row, place - 1]
                    neighbours[row, place] = neighbours[row, place - 1]
                    place -= 1
                kernels[row, place] = kernel
                neighbours[row, place] = other
                floors[row] = kernels[row, last]
