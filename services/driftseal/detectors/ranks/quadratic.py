"""The limit law of a squared-gap statistic, which is a weighted sum of chi-square variables."""

from collections.abc import Callable

import numpy as np

from driftseal.detectors.samples import Doubles

_FIRST_NODES = 96
_LATER_NODES = 12
_LARGEST_EXPONENT = 700  # beyond it exp underflows, which is slow


class QuadraticLaw:
    """Smirnov's (1937) formula gives the tail itself, so it keeps its precision far below 1e-16."""

    def __init__(self, roots: Doubles, determinant: Callable[[Doubles], Doubles]) -> None:
        """Takes the law's Fredholm determinant, and an even number of its first roots."""
        rates = []
        weights = []
        # An alternating sum of integrals between pairs of roots, each by Chebyshev quadrature.
        for number, (low, high) in enumerate(roots.reshape(-1, 2)):
            count = _LATER_NODES if number else _FIRST_NODES
            angles = np.pi * (np.arange(count) + 0.5) / count
            nodes = (low + high) / 2 - (high - low) / 2 * np.cos(angles)
            heights = np.sqrt((nodes - low) * (high - nodes) / -determinant(nodes))
            rates.append(nodes / 2)
            weights.append((-1) ** number * heights / nodes / count)
        self._rates = np.concatenate(rates)
        self._weights = np.concatenate(weights)
        self._least = 40 / roots[-1]  # below it the series is too short, and the tail is 1

    def tail(self, statistics: Doubles) -> Doubles:
        """The probability of a value at least as large as each."""
        exponents = np.minimum(np.outer(statistics, self._rates), _LARGEST_EXPONENT)
        tails = np.einsum("ij,j->i", np.exp(-exponents), self._weights).clip(0, 1)
        return np.where(statistics < self._least, 1.0, tails)
