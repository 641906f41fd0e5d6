"""How rare a large value is, from a sample too small to have shown one."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

Floats = NDArray[np.float64]

_UPPER_SHARE = 0.25
_FEWEST_UPPER = 6
_LEAST_SPREAD = 0.002
_SMALL_SAMPLE = 12  # a slope from this many values is doubled
_WINDOWS_PER_INCIDENT = 200  # one window in so many may be an incident, which a tail need not cover


class Tails(NamedTuple):
    """For each column of a sample, the normal curve whose upper tail covers the column's."""

    centres: Floats
    slopes: Floats
    size: int

    @classmethod
    def fit(cls, samples: Floats) -> Self:
        """Fits a line to the upper quarter of each column, against normal scores."""
        size = len(samples)
        upper = min(max(_FEWEST_UPPER, round(size * _UPPER_SHARE)), size // 2 + 1)
        kept = slice(size - upper, size - size // _WINDOWS_PER_INCIDENT)
        values = np.sort(samples, axis=0)[kept]
        scores = ndtri((np.arange(size) + 0.625) / (size + 0.25))[kept]
        rises = values[1:] - values[0]
        runs = (scores[1:] - scores[0])[:, None]
        through_all = (rises * runs).sum(axis=0) / (runs**2).sum()
        to_greatest = rises[-1] / runs[-1]  # steeper where a heavy tail bends upwards
        slopes = np.maximum(through_all, to_greatest)
        return cls(values[0] - slopes * scores[0], slopes, size)

    def spreads(self, least: float) -> Floats:
        """For `tail_p_value`. They are widened, since a slope from few values may be too low."""
        widened = self.slopes * (1 + _SMALL_SAMPLE / self.size)
        return np.maximum(widened, max(least, _LEAST_SPREAD))

    def limits(self, alpha: float) -> Floats:
        """What a new value exceeds with probability alpha, by Student's prediction bound."""
        reach = stdtrit(self.size - 1, 1 - alpha) * math.sqrt(1 + 1 / self.size)
        limits: Floats = self.centres + reach * self.slopes
        return limits


def tail_p_value(values: Floats, centres: Floats, spreads: Floats) -> float:
    """The probability that any of the values is so large, by Bonferroni's bound."""
    greatest_score = float(((values - centres) / spreads).max())
    return min(1.0, len(values) * math.erfc(greatest_score / math.sqrt(2)) / 2)
