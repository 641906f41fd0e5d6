"""The two-sample Kolmogorov-Smirnov test on sorted values, with the p-value of SciPy's `ks_2samp`."""

import math
from bisect import bisect_left, bisect_right

import numpy as np
from numpy.typing import NDArray

from driftseal.detectors.kolmogorov import kolmogorov_tail
from driftseal.detectors.loops import compiled_when_busy, together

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


@compiled_when_busy(steps=lambda reference, live: 20 * math.isqrt(min(len(reference), len(live))))
def largest_gap(reference: NDArray[np.float64], live: NDArray[np.float64]) -> int:
    """Looks at evenly spaced values of the smaller sample, then only between those where a larger gap could lie."""
    few, many = (live, reference) if len(live) < len(reference) else (reference, live)
    n, m = len(few), len(many)
    stride = 1 + int(math.sqrt(n)) // 8
    marks = (n - 1) // stride + 1
    below, through = (
        np.empty(marks + 1, np.int64),
        np.empty(marks + 1, np.int64),
    )  # of the many, at each mark
    gap = j = 0
    for mark in range(marks):
        i = mark * stride
        below[mark] = j = bisect_left(many, few[i], j)
        through[mark] = k = bisect_right(many, few[i], j)
        gap = max(gap, (i + 1) * m - k * n, j * n - i * m)
    below[marks] = m
    for mark in range(marks):
        first, stop, j = mark * stride + 1, min(n, (mark + 1) * stride), int(below[mark])
        if stop * m - through[mark] * n > gap or below[mark + 1] * n - first * m > gap:
            for i in range(first, stop):
                j = bisect_left(many, few[i], j)
                gap = max(gap, (i + 1) * m - bisect_right(many, few[i], j) * n, j * n - i * m)
    return gap


@compiled_when_busy(steps=lambda gap, n, m: 3 * (n + m))
def _share_of_paths_reaching(gap: int, n: int, m: int) -> float:
    """Of the lattice paths from (0, 0) to (n, m), the share that leave the band |i m - j n| < gap (Hodges 1958).

    It goes by diagonals, whose cells do not depend on each other, and stops halfway, as the band is symmetric. n >= m.
    """
    total = n + m
    # Entry j + 1: among the paths to this diagonal's cell j, the share that have left. 1 outside the band.
    before, after, places = np.empty(m + 3), np.empty(m + 3), np.empty(m + 3)
    for j in range(m + 3):
        before[j], after[j], places[j] = 1.0, 1.0, j
    after[1] = 0.0
    first = last = 0
    for step in range(1, total - total // 2 + 1):
        before, after = after, before
        after[first] = after[first + 1] = 1.0
        first += first * total <= step * m - gap
        last += last < m and (last + 1) * total < step * m + gap
        if first > last:
            return 1.0
        weight, beside, into = 1 / step, before[1:], after[1:]
        for at in together(first, last + 1):
            place = places[at]
            into[at] = (before[at] * place + beside[at] * (step - place)) * weight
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
