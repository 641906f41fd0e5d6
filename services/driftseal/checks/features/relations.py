"""How features move together. A join on the wrong key can leave each column alone as it was."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from driftseal.checks.features.feature import Ranks, Signal, both_ways
from driftseal.checks.features.result import CorrelationChanged
from driftseal.detectors.rank_correlation import RankSums, correlations
from driftseal.detectors.threads import one_blas_thread

Floats = NDArray[np.float64]

_FEWEST_ROWS = 20
_LEAST_KURTOSIS = 0.5  # only a constant has less
_GREATEST_KURTOSIS = 6  # past it, a few rows decide a correlation, and its p-value is unsound
_ROWS_FOR_KURTOSIS = 50_000
_NEAR_ONE = 0.995  # correlations are clipped to this, since Fisher's z is infinite at 1
_SHRINKAGE = 0.05  # keeps the matrix of correlations invertible
# Of a pair, one feature alone is reported if its relations changed this many times as much.
_SOLE_CAUSE_RATIO = 1.5


class Relations:
    """The rank correlations of the reference's features, pair by pair."""

    @one_blas_thread()
    def __init__(self, names: list[str], ranks: Ranks, minimum_change: float) -> None:
        """`ranks` has the reference's coarse ranks, a row for each name."""
        self._names = names
        self._minimum_change = minimum_change
        self._rows = ranks.shape[1]
        self._means, covariances = RankSums.of(ranks).moments()
        self._spreads = np.sqrt(covariances.diagonal().clip(1e-9))

        square_by_square, cube_by_score = self._fourth_moments(ranks)
        kurtosis = square_by_square.diagonal()
        is_usable = (kurtosis > _LEAST_KURTOSIS) & (kurtosis < _GREATEST_KURTOSIS)
        self._is_pair = is_usable[:, None] & is_usable & ~np.eye(len(names), dtype=bool)
        usable_correlations = np.where(self._is_pair, correlations(covariances), 0)
        self._before = usable_correlations.clip(-_NEAR_ONE, _NEAR_ONE)
        self._inflation = _variance_inflation(self._before, square_by_square, cube_by_score)
        self.partners = np.abs(self._before).argmax(axis=1)
        """For each feature, the one that it is most correlated with."""

        precision = np.linalg.inv(self._before + (1 + _SHRINKAGE) * np.eye(len(names)))
        self._residual_weights = precision / np.sqrt(np.abs(precision.diagonal()))[:, None]

    def _fourth_moments(self, ranks: Ranks) -> tuple[Floats, Floats]:
        """The means of x²y² and of x³y, for each pair of standard scores."""
        step = 1 + self._rows // _ROWS_FOR_KURTOSIS
        scores = ranks[:, ::step] - self._means[:, None]
        scores /= self._spreads[:, None]
        count = scores.shape[1]
        squares = scores * scores
        square_by_square = squares @ squares.T / count
        cubes = np.multiply(squares, scores, out=squares)
        return square_by_square, cubes @ scores.T / count

    def unexplained(self, levels: list[float]) -> list[float]:
        """How far each feature's mean is from where the means of the others put it."""
        residuals: list[float] = (self._residual_weights * levels).sum(axis=1).tolist()
        return residuals

    def read(
        self, ranks: RankSums, explained: list[bool], calibrating: bool
    ) -> Iterator[tuple[str, Signal]]:
        """Each feature's most changed correlation. Pairs with an `explained` one are left out."""
        rows = ranks.count
        if min(rows, self._rows) < _FEWEST_ROWS:
            return
        means, covariances = ranks.moments()
        after = correlations(covariances)
        is_measured = self._is_pair & ~np.isnan(after)
        after = np.where(is_measured, after.clip(-_NEAR_ONE, _NEAR_ONE), self._before)
        is_unexplained = ~np.array(explained)
        is_judged = is_unexplained[:, None] & is_unexplained
        changes = np.where(is_judged, np.abs(after - self._before), 0)
        pairs_reach_floor = changes >= self._minimum_change
        if not calibrating and not pairs_reach_floor.any():
            return

        moves = np.arctanh(after) - np.arctanh(self._before)  # in Fisher's z
        variances = self._inflation * (1 / (rows - 3) + 1 / (self._rows - 3))
        scores = np.abs(moves) / np.sqrt(variances)
        if not calibrating:
            scores[~pairs_reach_floor] = 0
        total_changes = (scores**2).sum(axis=1).tolist()  # over all of each feature's pairs
        greatest_changes = changes.max(axis=1).tolist()
        partners = self.partners.tolist()
        for at, other in enumerate(scores.argmax(axis=1).tolist()):
            may_be_cause = _SOLE_CAUSE_RATIO * total_changes[at] > total_changes[other]
            reaches_floor = pairs_reach_floor.item(at, other)
            if not calibrating and not (reaches_floor and may_be_cause):
                continue
            pair_p_value = math.erfc(scores.item(at, other) / math.sqrt(2))
            p_value = min(1.0, (len(scores) - 1) * pair_p_value)  # it is the worst of its pairs
            if not calibrating and p_value * len(scores) >= 1:
                continue  # chance gives as much in one feature or another

            partner = partners[at]
            scatter = 0.0
            move = 0.0
            if not explained[partner]:
                scatter = self._scatter(at, partner, means, covariances)
                move = moves.item(at, partner)
            measures = (greatest_changes[at], scatter, *both_ways(move))
            before = self._before.item(at, other)
            explain = partial(_explain, self._names[other], before, after.item(at, other))
            effect = changes.item(at, other) / 2
            signal = Signal(
                effect=effect,
                reaches_floor=reaches_floor,
                p_value=p_value,
                measures=measures,
                explain=explain,
            )
            yield self._names[at], signal

    def _scatter(self, at: int, partner: int, means: Floats, covariances: Floats) -> float:
        """How much farther than the reference's rows a window's lie from the line through a pair.

        Unlike a correlation, this is the same in any season.
        """
        correlation = self._before.item(at, partner)
        spread = self._spreads.item(at)
        slope = correlation * spread / self._spreads.item(partner)
        own_move = means.item(at) - self._means.item(at)
        partner_move = means.item(partner) - self._means.item(partner)
        offset = own_move - slope * partner_move
        variance = (
            covariances.item(at, at)
            - 2 * slope * covariances.item(at, partner)
            + slope**2 * covariances.item(partner, partner)
        )
        usual_variance = spread**2 * (1 - correlation**2)
        return math.sqrt(max(0.0, variance + offset**2) / usual_variance) - 1


def _variance_inflation(r: Floats, square_by_square: Floats, cube_by_score: Floats) -> Floats:
    """How much more Fisher's z varies than it would for normal columns (Hawkins 1989)."""
    kurtosis = square_by_square.diagonal()
    variance = (
        square_by_square * (1 + r**2 / 2)
        - r * (cube_by_score + cube_by_score.T)
        + r**2 * (kurtosis[:, None] + kurtosis) / 4
    )
    inflation: Floats = np.maximum(1, variance / (1 - r**2) ** 2)
    return inflation.round(1)  # so that a replay is exact, whatever the BLAS


def _explain(other: str, before: float, after: float) -> CorrelationChanged:
    return CorrelationChanged(other_feature=other, reference=round(before, 2), live=round(after, 2))
