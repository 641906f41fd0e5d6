"""The limit law of a squared-gap statistic: a sum of chi-square variables, each divided by a root of a determinant."""

from collections.abc import Callable

import numpy as np

from driftseal.detectors.samples import Doubles

_FIRST_NODES, _LATER_NODES = 96, 12


class QuadraticLaw:
    """Smirnov's (1937) formula gives the tail itself, so it keeps its precision far below 1e-16."""

    def __init__(self, roots: Doubles, determinant: Callable[[Doubles], Doubles]) -> None:
        rates, weights = [], []
        for number, (low, high) in enumerate(roots.reshape(-1, 2)):
            count = _LATER_NODES if number else _FIRST_NODES
            nodes = (low + high) / 2 - (high - low) / 2 * np.cos(
                np.pi * (np.arange(count) + 0.5) / count
            )  # Chebyshev
            rates.append(nodes / 2)
            weights.append(
                (-1) ** number
                * np.sqrt((nodes - low) * (high - nodes) / -determinant(nodes))
                / nodes
                / count
            )
        self._rates, self._weights = np.concatenate(rates), np.concatenate(weights)
        self._least = 40 / roots[-1]  # below it the series is too short, and the tail is 1

    def tail(self, statistics: Doubles) -> Doubles:
        exponents = np.minimum(
            np.outer(statistics, self._rates), 700
        )  # further on, exp underflows, and slowly
        tails = np.einsum("ij,j->i", np.exp(-exponents), self._weights).clip(0, 1)
        return np.where(statistics < self._least, 1.0, tails)
