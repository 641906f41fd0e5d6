"""The distribution of the one-sample Kolmogorov-Smirnov distance (Simard and L'Ecuyer 2011).

It gives the values of SciPy's `kstwo.sf`, which takes milliseconds a call and half a second to
import.
"""

import math

import numpy as np
from scipy.special import gammaln, rgamma

_TERMS = 500  # a sum is sampled at this many; more change nothing in the first ten decimals
_SMALL_SAMPLE = 140


def kolmogorov_tail(distance: float, n: int) -> float:
    """The probability that n values lie at least this far from their own distribution."""
    square = n * distance**2
    if n * distance <= 0.5 or square < 0.03:
        return 1.0
    if distance >= 1:
        return 0.0
    is_far_out = square > 4 if n <= _SMALL_SAMPLE else square >= 2.2
    if distance >= 0.5 or is_far_out:
        return min(1.0, 2 * _one_sided_tail(distance, n))
    if n <= _SMALL_SAMPLE or (n <= 100_000 and n * distance**1.5 <= 1.4):
        cdf = _durbin(distance, n)
    else:
        cdf = _pelz_good(math.sqrt(square), n)
    return min(1.0, max(0.0, 1 - cdf))


def _one_sided_tail(distance: float, n: int) -> float:
    """The sum of Birnbaum and Tingey (1951)."""
    stride = max(1, n // _TERMS)
    j = np.arange(0, n * (1 - distance), stride)
    share = np.minimum(distance + j / n, 1 - 1e-16)
    log_binomials = gammaln(n + 1) - gammaln(j + 1) - gammaln(n - j + 1)
    logs = log_binomials + (n - j) * np.log1p(-share) + (j - 1) * np.log(share)
    return float(distance * stride * np.exp(logs).sum())


def _durbin(distance: float, n: int) -> float:
    """The exact CDF by Durbin's matrix, as Marsaglia, Tsang and Wang (2003) set it out."""
    k = math.ceil(n * distance)
    size = 2 * k - 1
    excess = k - n * distance
    places = np.arange(size)
    matrix = rgamma(places[:, None] - places + 2.0)
    edge = excess ** (places + 1) * matrix[:, 0]
    matrix[:, 0] -= edge
    matrix[-1] -= edge[::-1]
    matrix[-1, 0] += max(0.0, 2 * excess - 1) ** size * rgamma(size + 1)
    # Divided by e, the matrix has powers that cannot overflow.
    middle = np.linalg.matrix_power(matrix / math.e, n)[k - 1, k - 1]
    return float(middle * math.exp(math.lgamma(n + 1) + n - n * math.log(n)))


def _pelz_good(z: float, n: int) -> float:
    """The CDF by four terms of the series of Pelz and Good (1976). z is distance * sqrt(n)."""
    s = z * z
    k0 = k1 = k2 = k3 = 0.0
    for k in range(1, 2 + int(3 * z)):
        odd = (math.pi * (k - 0.5)) ** 2
        even = (math.pi * k) ** 2
        at_odd = math.exp(-odd / (2 * s))
        at_even = math.exp(-even / (2 * s))
        k0 += at_odd
        k1 += at_odd * (odd - s)
        k2 += at_odd * (6 * s**3 + 2 * s**2 + (2 * s**2 - 5 * s) * odd + (1 - 2 * s) * odd**2)
        k2 -= at_even * 2 * s**2 * even
        cubic = (5 - 30 * s) * odd**3
        quadratic = (212 * s**2 - 60 * s) * odd**2
        linear = (135 * s**2 - 96 * s**3) * odd
        k3 += at_odd * (cubic + quadratic + linear)
        k3 += at_even * 30 * s**2 * (3 * s - even) * even - at_odd * (30 * s**3 + 90 * s**4)
    step = z**3 * math.sqrt(n)
    series = k0 + k1 / (6 * step) + k2 / (72 * step**2) + k3 / (6480 * step**3)
    return math.sqrt(2 * math.pi) / z * series
