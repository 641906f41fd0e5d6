"""The two-sample Kolmogorov-Smirnov test on sorted values, with the p-value of SciPy's `ks_2samp`."""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from driftseal.detectors.kolmogorov import kolmogorov_tail

_LARGEST_EXACT = 10_000  # where SciPy's "auto" changes method
_BEYOND_DOUBT = 100  # an exponent past which the p-value is under 1e-43, and its bound will do


def ks_test(reference: NDArray[np.float64], live: NDArray[np.float64]) -> tuple[float, float]:
    """The distance and two-sided p-value. Both samples are sorted, finite and not empty."""
    n, m, gap = len(reference), len(live), largest_gap(reference, live)
    return gap / (n * m), ks_p_value(gap, n, m)


def ks_p_value(gap: int, n: int, m: int) -> float:
    """`gap` is the distance times both sizes, which is a whole number."""
    distance, size = gap / (n * m), n * m / (n + m)
    if gap == 0:
        return 1.0
    if (exponent := 2 * size * distance**2) > _BEYOND_DOUBT:
        return 2 * math.exp(-exponent)
    if max(n, m) <= _LARGEST_EXACT:
        return min(1.0, float(_share_of_paths_reaching(gap, max(n, m), min(n, m))))
    return kolmogorov_tail(distance, round(size))


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def largest_gap(reference: NDArray[np.float64], live: NDArray[np.float64]) -> int:
    """Looks at evenly spaced reference values, then only between those where a larger gap could lie."""
    n, m = len(reference), len(live)
    stride = 1 + int(math.sqrt(n * (n + m) / m)) // 12
    marks = reference[::stride].copy()
    below, through = np.empty(len(marks) + 1, np.int64), np.empty(len(marks), np.int64)  # live values, at each mark
    gap = j = k = 0
    for mark in range(len(marks)):
        j, k = _pass(live, marks[mark], j, k)
        below[mark], through[mark] = j, k
        gap = max(gap, (mark * stride + 1) * m - k * n, j * n - mark * stride * m)
    below[-1] = m
    for mark in range(len(marks)):
        first, stop, j, k = mark * stride + 1, min(n, (mark + 1) * stride), below[mark], through[mark]
        if max(stop * m - k * n, below[mark + 1] * n - first * m) > gap:
            for i in range(first, stop):
                j, k = _pass(live, reference[i], j, k)
                gap = max(gap, (i + 1) * m - k * n, j * n - i * m)
    return gap


@njit(cache=True, nogil=True, inline="always")  # type: ignore[untyped-decorator]
def _pass(values: NDArray[np.float64], value: float, below: int, through: int) -> tuple[int, int]:
    """Moves on the counts of values that are under `value`, and that are not over it."""
    while below < len(values) and values[np.uint64(below)] < value:
        below += 1
    through = max(below, through)
    while through < len(values) and values[np.uint64(through)] <= value:
        through += 1
    return below, through


@njit(cache=True, nogil=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _share_of_paths_reaching(gap: int, n: int, m: int) -> float:
    """Of the lattice paths from (0, 0) to (n, m), the share that leave the band |i m - j n| < gap (Hodges 1958).

    It goes by diagonals, whose cells do not depend on each other, and stops halfway, as the band is symmetric. n >= m.
    """
    total = n + m
    # Entry j + 1: among the paths to this diagonal's cell j, the share that have left. 1 outside the band.
    before, after, places = np.ones(m + 3), np.ones(m + 3), np.empty(m + 1)
    for j in range(m + 1):
        places[j] = j
    after[1] = 0.0
    first = last = 0
    for step in range(1, total - total // 2 + 1):
        before, after = after, before
        after[first] = after[first + 1] = 1.0
        first += first * total <= step * m - gap
        last += last < m and (last + 1) * total < step * m + gap
        if first > last:
            return 1.0
        start, weight, one = np.uint64(first), 1 / step, np.uint64(1)  # unsigned, so that the loop is vectorised
        for offset in range(np.uint64(last - first + 1)):
            at = start + offset
            after[at + one] = (before[at] * places[at] + before[at + one] * (step - places[at])) * weight
    back, half = before if total % 2 else after, total // 2
    ways = places  # to pass through each cell of the middle diagonal, relative to its centre
    ways[m // 2] = 1.0
    for j in range(m // 2, m):
        ways[j + 1] = ways[j] * (total - half - j) * (m - j) / ((j + 1) * (half - m + j + 1))
    for j in range(m // 2, 0, -1):
        ways[j - 1] = ways[j] * j * (half - m + j) / ((total - half - j + 1) * (m - j + 1))
    left = all_ways = 0.0
    for j in range(m + 1):
        left += ways[j] * (after[j + 1] + back[m - j + 1] * (1 - after[j + 1]))
        all_ways += ways[j]
    return left / all_ways
