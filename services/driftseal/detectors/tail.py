"""How rare a large value is, by a normal tail fitted to the top of a small sample."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

_UPPER_SHARE = 0.25
_LEAST_UPPER = 6
_LEAST_SPREAD = 0.002
_SMALL_SAMPLE_MARGIN = 12  # over the sample's size: a slope from few points may be too low
_WINDOWS_PER_INCIDENT = 200  # the highest of every so many is left out, as it may be an incident


def fit_tails(
    samples: NDArray[np.float64], least_spread: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For each column, the centre and spread of a normal curve that covers its upper tail."""
    count = len(samples)
    upper = min(max(_LEAST_UPPER, round(count * _UPPER_SHARE)), count // 2 + 1)
    fitted = slice(count - upper, count - count // _WINDOWS_PER_INCIDENT)
    values = np.sort(samples, axis=0)[fitted]
    normal_scores = ndtri((np.arange(count) + 0.625) / (count + 0.25))[fitted]  # Blom's

    # A line on the Q-Q plot. A heavy tail bends upwards, so the steeper of two is taken.
    rises = values[1:] - values[0]
    runs = (normal_scores[1:] - normal_scores[0])[:, None]
    least_squares_slope = (rises * runs).sum(axis=0) / (runs**2).sum()
    slope_to_greatest = rises[-1] / runs[-1]
    slope = np.maximum(least_squares_slope, slope_to_greatest)

    centres = values[0] - slope * normal_scores[0]
    margin = 1 + _SMALL_SAMPLE_MARGIN / count
    spreads = np.maximum(slope * margin, max(least_spread, _LEAST_SPREAD))
    return centres, spreads


def tail_p_value(
    values: NDArray[np.float64], centres: NDArray[np.float64], spreads: NDArray[np.float64]
) -> float:
    """The probability that any of the values is so large, by Bonferroni's bound."""
    largest_score = float(((values - centres) / spreads).max())
    return min(1.0, len(values) * math.erfc(largest_score / math.sqrt(2)) / 2)
