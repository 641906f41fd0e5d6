"""The gap between two empirical distributions, along their pooled values.

After r pooled values, j of them live, the gap times both sizes is r m - j (n + m). Across tied
values it is taken to move in a straight line, its mean over all ways to break the tie. That can
only shrink a norm of the gap (Anderson 1955), so p-values for untied data stay valid.

Each row of `reference` and of `live` is one sorted dimension, of n and of m values.
"""

import numpy as np
from numpy.typing import NDArray

from driftseal.detectors.loops import compiled
from driftseal.detectors.samples import Doubles, Matrix


def largest_gaps(reference: Matrix, live: Matrix) -> Doubles:
    """For each dimension, the KS distance times both sizes, which is a whole number."""
    largest, _ = _walk_all(reference, live, np.empty((0, 3)))
    return largest


def weighted_squared_gaps(reference: Matrix, live: Matrix, weights: Doubles) -> Doubles:
    """For each dimension, the sum over r = 1 ... n + m of weights[r - 1] times the gap squared."""
    ranks = np.arange(1.0, len(weights) + 1)
    powers = np.vander(ranks, 3, increasing=True)
    moments = np.zeros((len(weights) + 1, 3))
    np.cumsum(weights[:, None] * powers, axis=0, out=moments[1:])
    _, summed = _walk_all(reference, live, moments)
    return np.maximum(summed, 0)


def _walk_all(reference: Matrix, live: Matrix, moments: Doubles) -> tuple[Doubles, Doubles]:
    largest = np.empty(len(live))
    summed = np.empty(len(live))
    _walk(reference, live, moments, np.empty(live.shape[1], np.uint32), largest, summed)
    return largest, summed


@compiled()
def _walk(
    references: Matrix,
    lives: Matrix,
    moments: Doubles,
    below: NDArray[np.uint32],
    largest: Doubles,
    summed: Doubles,
) -> None:
    """Fills `largest` and, if there are moments, `summed`. `below` is scratch space.

    `moments` holds running sums of w, w r and w r². The gap is straight between live values, so
    they add up a whole stretch at once.
    """

    def stretch(start: int, end: int, gap: float, slope: float) -> float:
        at_zero = gap - slope * start
        low = np.uint64(start)
        high = np.uint64(end)
        return (  # type: ignore[no-any-return]
            at_zero * at_zero * (moments[high, 0] - moments[low, 0])
            + 2 * at_zero * slope * (moments[high, 1] - moments[low, 1])
            + slope * slope * (moments[high, 2] - moments[low, 2])
        )

    n = references.shape[1]
    m = lives.shape[1]
    for dimension in range(len(lives)):
        reference = references[dimension]
        live = lives[dimension]

        # A binary search of the reference for each live value. They advance together and without
        # branches, so that the processor can overlap their reads.
        for j in range(m):
            below[j] = 0
        span = n
        while span > 1:
            half = np.uint32(span // 2)
            for j in range(m):
                below[j] += half * np.uint32(reference[below[j] + half] < live[j])
            span -= span // 2

        # Each turn passes the reference values below a live one, then all values tied with that.
        j = 0
        rank = 0
        gap = 0.0
        peak = 0.0
        total = 0.0
        while True:
            i = n
            if j < m:
                i = np.int64(below[j]) + np.int64(reference[below[j]] < live[j])
            first = i + j
            before = float(i * m - j * n)
            if j < m:
                value = live[j]
                while i < n and reference[i] == value:
                    i += 1
                j += 1
                while j < m and live[j] == value:
                    j += 1
            last = i + j
            after = float(i * m - j * n)
            peak = before if before > peak else peak
            peak = -after if -after > peak else peak
            peak = after if after > peak else peak
            peak = -before if -before > peak else peak
            if len(moments):
                total += stretch(rank, first, gap, float(m))
                if last > first:
                    total += stretch(first, last, before, (after - before) / (last - first))
            rank = last
            gap = after
            if rank == n + m:
                break
        largest[dimension] = peak
        summed[dimension] = total
