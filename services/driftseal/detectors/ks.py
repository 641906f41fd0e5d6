"""The two-sample Kolmogorov-Smirnov test on sorted values, with the p-value of SciPy's `ks_2samp`."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

_LARGEST_EXACT = 10_000  # where SciPy's "auto" changes method


def ks_test(reference: NDArray[np.float64], live: NDArray[np.float64]) -> tuple[float, float]:
    """The distance and two-sided p-value. Both samples are sorted, finite and not empty."""
    n, m = len(reference), len(live)
    gap = int(_largest_gap(reference, live))
    distance = gap / (n * m)
    if gap == 0:
        return 0.0, 1.0
    if max(n, m) <= _LARGEST_EXACT:
        return distance, min(1.0, float(_share_of_paths_reaching(gap, n, m)))
    from scipy.stats import kstwo

    return distance, float(np.clip(kstwo.sf(distance, np.round(n * m / (n + m))), 0, 1))


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _largest_gap(reference: NDArray[np.float64], live: NDArray[np.float64]) -> int:
    """The distance times both sizes, which is a whole number."""
    n, m = len(reference), len(live)
    i = j = gap = 0
    while i < n and j < m:
        value = min(reference[i], live[j])
        while i < n and reference[i] == value:
            i += 1
        while j < m and live[j] == value:
            j += 1
        gap = max(gap, abs(i * m - j * n))
    return gap


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _share_of_paths_reaching(gap: int, n: int, m: int) -> float:
    """Of the lattice paths from (0, 0) to (n, m), the share that leave the band |i m - j n| < gap (Hodges 1958)."""
    left = np.ones(m + 2)  # entry j + 1: the share among the paths to (i, j)
    first = 0
    for i in range(n + 1):
        previous_first, first = first, max(0, (i * m - gap) // n + 1)
        last = min(m, (i * m + gap - 1) // n)
        left[previous_first + 1 : first + 1] = 1.0
        for j in range(first, last + 1):
            left[j + 1] = (i * left[j + 1] + j * left[j]) / (i + j) if i + j else 0.0
    return float(left[m + 1])
