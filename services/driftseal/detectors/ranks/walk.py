"""The gap between two empirical distributions, along their pooled values.

After r pooled values, j of them live, the gap times both sizes is r m - j (n + m). Across tied values it is taken to
move in a straight line, its mean over all ways to break the tie. That can only shrink a norm of the gap (Anderson
1955), so p-values for untied data stay valid.
"""

import numpy as np
from numpy.typing import NDArray

from driftseal.detectors.loops import compiled
from driftseal.detectors.samples import Doubles, Matrix


def largest_gaps(reference: Matrix, live: Matrix) -> Doubles:
    """For each dimension, a whole number."""
    return _walk_all(reference, live, np.empty((0, 3)))[0]


def weighted_squared_gaps(reference: Matrix, live: Matrix, weights: Doubles) -> Doubles:
    """For each dimension, the sum over r = 1 ... n + m of weights[r - 1] times the gap squared."""
    moments = np.zeros((len(weights) + 1, 3))
    np.cumsum(
        weights[:, None] * np.vander(np.arange(1.0, len(weights) + 1), 3, True),
        axis=0,
        out=moments[1:],
    )
    return np.maximum(_walk_all(reference, live, moments)[1], 0)


def _walk_all(reference: Matrix, live: Matrix, moments: Doubles) -> tuple[Doubles, Doubles]:
    largest, summed = np.empty(len(live)), np.empty(len(live))
    _walk(reference, live, moments, np.empty(live.shape[1], np.uint32), largest, summed)
    return largest, summed


@compiled
def _walk(
    references: Matrix,
    lives: Matrix,
    moments: Doubles,
    below: NDArray[np.uint32],
    largest: Doubles,
    summed: Doubles,
) -> None:
    """The gap is straight between live values, so running sums of w, w r and w r² add up a whole stretch at once."""

    def stretch(start: int, end: int, gap: float, slope: float) -> float:
        at_zero, low, high = gap - slope * start, np.uint64(start), np.uint64(end)
        return (  # type: ignore[no-any-return]
            at_zero * at_zero * (moments[high, 0] - moments[low, 0])
            + 2 * at_zero * slope * (moments[high, 1] - moments[low, 1])
            + slope * slope * (moments[high, 2] - moments[low, 2])
        )

    n, m = references.shape[1], lives.shape[1]
    for dimension in range(len(lives)):
        reference, live = references[dimension], lives[dimension]
        # All binary searches advance together, so that none waits on its own last load.
        for j in range(m):
            below[j] = 0
        span = n
        while span > 1:
            half = np.uint32(span // 2)
            for j in range(m):
                below[j] += half * np.uint32(reference[below[j] + half] < live[j])
            span -= span // 2

        j, at, gap, peak, total = 0, 0, 0.0, 0.0, 0.0
        while True:
            i = np.int64(below[j]) + (reference[below[j]] < live[j]) if j < m else n
            first, before = i + j, float(i * m - j * n)
            if j < m:
                value = live[j]
                while i < n and reference[i] == value:
                    i += 1
                j += 1
                while j < m and live[j] == value:
                    j += 1
            last, after = i + j, float(i * m - j * n)
            peak = before if before > peak else peak
            peak = -after if -after > peak else peak
            peak = after if after > peak else peak
            peak = -before if -before > peak else peak
            if len(moments):
                total += stretch(at, first, gap, float(m))
                if last > first:
                    total += stretch(first, last, before, (after - before) / (last - first))
            at, gap = last, after
            if at == n + m:
                break
        largest[dimension], summed[dimension] = peak, total
