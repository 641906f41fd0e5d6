"""The two-sample Kolmogorov-Smirnov test on sorted values, equal to SciPy's `ks_2samp`."""

import math
from bisect import bisect_left, bisect_right

import numpy as np
from numpy.typing import NDArray

from driftseal.detectors.kolmogorov import kolmogorov_tail
from driftseal.detectors.loops import compiled_when_busy, together

_LARGEST_EXACT = 10_000  # where SciPy's "auto" changes method
_LARGEST_EXPONENT = 100  # beyond it the p-value is under 1e-43, and an upper bound will do


def ks_test(reference: NDArray[np.float64], live: NDArray[np.float64]) -> tuple[float, float]:
    """The distance and two-sided p-value. Both samples are sorted, finite and not empty."""
    n = len(reference)
    m = len(live)
    gap = largest_gap(reference, live)
    return gap / (n * m), ks_p_value(gap, n, m)


def ks_p_value(gap: int, n: int, m: int) -> float:
    """Two-sided, for samples of n and m values. `gap` is as `largest_gap` gives it."""
    if gap == 0:
        return 1.0
    distance = gap / (n * m)
    effective_size = n * m / (n + m)
    exponent = 2 * effective_size * distance**2
    if exponent > _LARGEST_EXPONENT:
        return 2 * math.exp(-exponent)
    if max(n, m) <= _LARGEST_EXACT:
        return min(1.0, float(_share_of_paths_reaching(gap, max(n, m), min(n, m))))
    return kolmogorov_tail(distance, round(effective_size))


@compiled_when_busy(steps=lambda reference, live: 20 * math.isqrt(min(len(reference), len(live))))
def largest_gap(reference: NDArray[np.float64], live: NDArray[np.float64]) -> int:
    """The KS distance of two sorted samples, times both sizes, which is a whole number.

    It measures at evenly spaced marks in the smaller sample, and between two marks only if a
    larger gap could lie there.
    """
    few = reference
    many = live
    if len(many) < len(few):
        few, many = many, few
    n = len(few)
    m = len(many)
    stride = 1 + int(math.sqrt(n)) // 8
    marks = (n - 1) // stride + 1
    below = np.empty(marks + 1, np.int64)  # how many of `many` are below each mark
    through = np.empty(marks + 1, np.int64)  # or equal to it
    gap = 0
    j = 0
    for mark in range(marks):
        i = mark * stride
        j = bisect_left(many, few[i], j)
        k = bisect_right(many, few[i], j)
        below[mark] = j
        through[mark] = k
        gap = max(gap, (i + 1) * m - k * n, j * n - i * m)
    below[marks] = m

    for mark in range(marks):
        first = mark * stride + 1
        stop = min(n, (mark + 1) * stride)
        if stop * m - through[mark] * n > gap or below[mark + 1] * n - first * m > gap:
            j = int(below[mark])
            for i in range(first, stop):
                j = bisect_left(many, few[i], j)
                k = bisect_right(many, few[i], j)
                gap = max(gap, (i + 1) * m - k * n, j * n - i * m)
    return gap


@compiled_when_busy(steps=lambda gap, n, m: 3 * (n + m))
def _share_of_paths_reaching(gap: int, n: int, m: int) -> float:
    """The exact p-value (Hodges 1958), for n >= m.

    It is the share of lattice paths from (0, 0) to (n, m) that leave the band |i m - j n| < gap.
    The cells of a diagonal do not depend on each other, so the lattice is crossed by diagonals.
    """
    total = n + m
    half = total // 2
    # Entry j + 1 of a diagonal: the share of paths to its cell j that have left the band.
    before = np.empty(m + 3)
    after = np.empty(m + 3)
    places = np.empty(m + 3)
    for j in range(m + 3):
        before[j] = 1.0
        after[j] = 1.0
        places[j] = j
    after[1] = 0.0
    first = last = 0  # the diagonal's cells that are inside the band
    for step in range(1, total - half + 1):
        before, after = after, before
        after[first] = after[first + 1] = 1.0
        if first * total <= step * m - gap:
            first += 1
        if last < m and (last + 1) * total < step * m + gap:
            last += 1
        if first > last:
            return 1.0
        weight = 1 / step
        beside = before[1:]
        into = after[1:]
        for at in together(first, last + 1):
            place = places[at]
            into[at] = (before[at] * place + beside[at] * (step - place)) * weight

    # The paths through each cell of the middle diagonal, relative to those through its centre.
    paths = places  # its memory is free now
    paths[m // 2] = 1.0
    for j in range(m // 2, m):
        paths[j + 1] = paths[j] * (total - half - j) * (m - j) / ((j + 1) * (half - m + j + 1))
    for j in range(m // 2, 0, -1):
        paths[j - 1] = paths[j] * j * (half - m + j) / ((total - half - j + 1) * (m - j + 1))

    # The band is symmetric, so the second half of a path is a first half, reversed.
    second_half = before if total % 2 else after
    leaving = 0.0
    all_paths = 0.0
    for j in range(m + 1):
        leaving += paths[j] * (after[j + 1] + second_half[m - j + 1] * (1 - after[j + 1]))
        all_paths += paths[j]
    return leaving / all_paths
