"""How features move together: a join on the wrong key can leave each column alone looking as it did."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from driftseal.checks.features.feature import Feature, Signal, both_ways
from driftseal.checks.features.result import CorrelationChanged
from driftseal.detectors.rank_correlation import correlations, moments
from driftseal.detectors.threads import one_blas_thread

RELATION = "relation"
_FEWEST_ROWS = 20
_GREATEST_KURTOSIS = (
    6  # past it, a few rows decide a correlation, and its p-value is not to be trusted
)
_ROWS_FOR_KURTOSIS = 50_000
_NEAR_ONE = 0.995
_SHRINKAGE = 0.05


class Relations:
    @one_blas_thread()
    def __init__(
        self, features: dict[str, Feature], ranks: NDArray[np.float32], minimum_change: float
    ) -> None:
        """`ranks` has the reference's coarse ranks, a row for each feature."""
        self.names, self._features, self._minimum = (
            list(features),
            list(features.values()),
            minimum_change,
        )
        self._rows, (self._means, covariances) = ranks.shape[1], moments(ranks)
        self._spreads = np.sqrt(covariances.diagonal().clip(1e-9))
        sample = ranks[:, :: 1 + self._rows // _ROWS_FOR_KURTOSIS]
        scores = sample - self._means[:, None]
        scores /= self._spreads[:, None]
        squares, count = scores * scores, sample.shape[1]
        fourth = squares @ squares.T / count
        lopsided = np.multiply(squares, scores, out=squares) @ scores.T / count
        kurtosis = fourth.diagonal()
        usable = (kurtosis > 0.5) & (kurtosis < _GREATEST_KURTOSIS)
        self._pairs = usable[:, None] & usable & ~np.eye(len(ranks), dtype=bool)
        self._before = r = np.where(self._pairs, correlations(covariances), 0).clip(
            -_NEAR_ONE, _NEAR_ONE
        )
        # The variance of Fisher's z for columns that are not normal (Hawkins 1989), to one decimal for exact replay.
        variance = (
            fourth * (1 + r**2 / 2)
            - r * (lopsided + lopsided.T)
            + r**2 * (kurtosis[:, None] + kurtosis) / 4
        )
        self._inflation = np.maximum(1, variance / (1 - r**2) ** 2).round(1)
        self.partners = np.abs(r).argmax(axis=1)
        precision = np.linalg.inv(r + (1 + _SHRINKAGE) * np.eye(len(r)))
        self._residuals = precision / np.sqrt(np.abs(precision.diagonal()))[:, None]

    def unexplained(self, levels: list[float]) -> list[float]:
        """How far each feature's mean is from where the means of the others put it."""
        found: list[float] = (self._residuals * levels).sum(axis=1).tolist()
        return found

    def read(
        self, ranks: NDArray[np.float32], explained: list[bool], every: bool
    ) -> Iterator[tuple[str, Signal]]:
        """Pairs with a feature that has drifted alone are `explained`, and left out."""
        rows, unexplained = ranks.shape[1], ~np.array(explained)
        if min(rows, self._rows) < _FEWEST_ROWS:
            return
        means, covariances = moments(ranks)
        after = correlations(covariances)
        after = np.where(
            self._pairs & (after == after), after.clip(-_NEAR_ONE, _NEAR_ONE), self._before
        )
        changes = np.abs(after - self._before) * (unexplained[:, None] & unexplained)
        large = changes >= self._minimum
        if not (every or large.any()):
            return
        moves = np.arctanh(after) - np.arctanh(self._before)
        scores = (
            np.abs(moves)
            / np.sqrt(self._inflation * (1 / (rows - 3) + 1 / (self._rows - 3)))
            * (every or large)
        )
        blame, others = (scores**2).sum(axis=1).tolist(), scores.argmax(axis=1).tolist()
        greatest, partners = changes.max(axis=1).tolist(), self.partners.tolist()
        for at, (other, partner) in enumerate(zip(others, partners, strict=True)):
            # Of a pair, the one whose other relations changed much more is taken for the cause.
            if every or (large.item(at, other) and 1.5 * blame[at] > blame[other]):
                p_value = min(
                    1.0, (len(scores) - 1) * math.erfc(scores.item(at, other) / math.sqrt(2))
                )
                counted = not explained[partner]
                scatter = self._scatter(at, partner, means, covariances) * counted
                measures = (greatest[at], scatter, *both_ways(moves.item(at, partner) * counted))
                explain = partial(
                    _explain, self.names[other], self._before.item(at, other), after.item(at, other)
                )
                effect, alpha = changes.item(at, other) / 2, self._features[at].further_alpha
                yield (
                    self.names[at],
                    Signal(
                        RELATION, effect, large.item(at, other), p_value, alpha, measures, explain
                    ),
                )

    def _scatter(
        self, at: int, partner: int, means: NDArray[np.float64], covariances: NDArray[np.float64]
    ) -> float:
        """How far rows lie from the reference's line through a pair. Unlike a correlation, it holds in any season."""
        before, spread, covariance = (
            self._before.item(at, partner),
            self._spreads.item(at),
            covariances.item,
        )
        slope = before * spread / self._spreads.item(partner)
        offset = (
            means.item(at)
            - self._means.item(at)
            - slope * (means.item(partner) - self._means.item(partner))
        )
        variance = (
            covariance(at, at)
            - 2 * slope * covariance(at, partner)
            + slope**2 * covariance(partner, partner)
        )
        return math.sqrt(max(0.0, variance + offset**2) / (spread**2 * (1 - before**2))) - 1


def _explain(other: str, before: float, after: float) -> CorrelationChanged:
    return CorrelationChanged(other_feature=other, reference=round(before, 2), live=round(after, 2))
