"""The distribution of the one-sample Kolmogorov-Smirnov distance, by the methods of Simard and L'Ecuyer (2011).

It gives the values of SciPy's `kstwo.sf`, which takes milliseconds a call and half a second to import.
"""

import math

import numpy as np
from scipy.special import gammaln, rgamma

_TERMS = 500  # of a smooth sum: more change nothing in the first ten places


def kolmogorov_tail(distance: float, n: int) -> float:
    """The chance that n values lie this far, or further, from their own distribution."""
    square = n * distance**2
    if n * distance <= 0.5 or square < 0.03:
        return 1.0
    if distance >= 1:
        return 0.0
    if distance >= 0.5 or (square > 4 if n <= 140 else square >= 2.2):
        return min(1.0, 2 * _one_sided_tail(distance, n))
    exact = n <= 140 or (n <= 100_000 and n * distance**1.5 <= 1.4)
    return min(
        1.0, max(0.0, 1 - (_durbin(distance, n) if exact else _pelz_good(math.sqrt(square), n)))
    )


def _one_sided_tail(distance: float, n: int) -> float:
    """The sum of Birnbaum and Tingey (1951)."""
    stride = max(1, n // _TERMS)
    j = np.arange(0, n * (1 - distance), stride)
    share = np.minimum(distance + j / n, 1 - 1e-16)
    logs = (
        gammaln(n + 1)
        - gammaln(j + 1)
        - gammaln(n - j + 1)
        + (n - j) * np.log1p(-share)
        + (j - 1) * np.log(share)
    )
    return float(distance * stride * np.exp(logs).sum())


def _durbin(distance: float, n: int) -> float:
    """Durbin's matrix, as Marsaglia, Tsang and Wang (2003) set it out. Divided by e, its powers cannot overflow."""
    k = math.ceil(n * distance)
    size, excess = 2 * k - 1, k - n * distance
    places = np.arange(size)
    matrix = rgamma(places[:, None] - places + 2.0)
    edge = excess ** (places + 1) * matrix[:, 0]
    matrix[:, 0] -= edge
    matrix[-1] -= edge[::-1]
    matrix[-1, 0] += max(0.0, 2 * excess - 1) ** size * rgamma(size + 1)
    middle = np.linalg.matrix_power(matrix / math.e, n)[k - 1, k - 1]
    return float(middle * math.exp(math.lgamma(n + 1) + n - n * math.log(n)))


def _pelz_good(z: float, n: int) -> float:
    """The first four terms of the series of Pelz and Good (1976), where z is the distance times the root of n."""
    s = z * z
    k0 = k1 = k2 = k3 = 0.0
    for k in range(1, 2 + int(3 * z)):
        odd, even = (math.pi * (k - 0.5)) ** 2, (math.pi * k) ** 2
        at_odd, at_even = math.exp(-odd / (2 * s)), math.exp(-even / (2 * s))
        k0 += at_odd
        k1 += at_odd * (odd - s)
        k2 += at_odd * (6 * s**3 + 2 * s**2 + (2 * s**2 - 5 * s) * odd + (1 - 2 * s) * odd**2)
        k2 -= at_even * 2 * s**2 * even
        k3 += at_odd * (
            (5 - 30 * s) * odd**3 + (212 * s**2 - 60 * s) * odd**2 + (135 * s**2 - 96 * s**3) * odd
        )
        k3 += at_even * 30 * s**2 * (3 * s - even) * even - at_odd * (30 * s**3 + 90 * s**4)
    step = z**3 * math.sqrt(n)
    return (
        math.sqrt(2 * math.pi)
        / z
        * (k0 + k1 / (6 * step) + k2 / (72 * step**2) + k3 / (6480 * step**3))
    )
