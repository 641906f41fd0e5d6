"""How rare a large value is, from a sample too small to have shown one: a normal tail, fitted to its upper part."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

_UPPER_SHARE = 0.25
_LEAST_UPPER = 6
_LEAST_SPREAD = 0.002
_DOUBT = 12
_WINDOWS_PER_INCIDENT = (
    200  # one in so many of the sample's windows may be an incident, which the tail need not cover
)


def fit_tails(
    samples: NDArray[np.float64], least_spread: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For each column, the centre and spread of the normal curve whose upper tail covers the column's."""
    count = len(samples)
    upper = min(max(_LEAST_UPPER, round(count * _UPPER_SHARE)), count // 2 + 1)
    kept = slice(count - upper, count - count // _WINDOWS_PER_INCIDENT)
    values, scores = (
        np.sort(samples, axis=0)[kept],
        ndtri((np.arange(count) + 0.625) / (count + 0.25))[kept],
    )
    rises, runs = values[1:] - values[0], (scores[1:] - scores[0])[:, None]
    # The steeper of the line through them all and the line to the greatest, as a heavy tail bends upwards.
    slope = np.maximum((rises * runs).sum(axis=0) / (runs**2).sum(), rises[-1] / runs[-1])
    doubt = 1 + _DOUBT / count  # a slope from few points may be too low
    return values[0] - slope * scores[0], np.maximum(
        slope * doubt, max(least_spread, _LEAST_SPREAD)
    )


def tail_p_value(
    values: NDArray[np.float64], centres: NDArray[np.float64], spreads: NDArray[np.float64]
) -> float:
    """The chance that any of the values is so large, by Bonferroni's bound."""
    return min(
        1.0, len(values) * math.erfc(float(((values - centres) / spreads).max()) / math.sqrt(2)) / 2
    )
