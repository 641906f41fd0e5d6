"""Whether a window holds more high scores than the reference's own scores allow."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, expit, gammaln, ndtr

from driftseal.detectors.outcome import Outcome

Scores = NDArray[np.float64]

# Close reference rows are each other's neighbours, so their scores rise and fall together, and count for less.
# This many rows are worth one independent score in three dimensions. In more dimensions it is cautious.
_ROWS_PER_SCORE = 1.6
_TAIL_SHARE = 0.05
_TAIL_ROWS = 25  # of the smaller sample: the tail widens until it holds as many, up to half


def count_test(reference: Scores, live: Scores, cut: float, alpha: float) -> Outcome:
    """The distance is the share of live scores above `cut`, a percentile of the reference.

    That percentile is itself an estimate, so the count is beta-binomial, not binomial.
    """
    n, m, flagged = len(reference), len(live), int((live > cut).sum())
    above = int((reference > cut).sum())
    counts, a, b = (
        np.arange(flagged, m + 1),
        above / _ROWS_PER_SCORE + 1,
        (n - above) / _ROWS_PER_SCORE,
    )
    ways = gammaln(m + 1) - gammaln(counts + 1) - gammaln(m - counts + 1)
    p_value = min(
        1.0, float(np.exp(ways + betaln(counts + a, m - counts + b) - betaln(a, b)).sum())
    )
    return Outcome(
        distance=flagged / m,
        effect=max(0, flagged / m - above / n),
        p_value=p_value,
        threshold=alpha,
    )


def tail_test(reference: Scores, live: Scores, alpha: float) -> Outcome:
    """A rank test on the highest pooled scores, where a score weighs the log of how far into that tail it lies.

    The distance is the mean weight of a live row over that of any row: about 1 without drift.
    """
    n, m = len(reference), len(live)
    pooled = np.concatenate([reference, live])
    ordered, tail = np.sort(pooled), (n + m) * min(0.5, max(_TAIL_SHARE, _TAIL_ROWS / min(n, m)))
    high, weights = (
        pooled >= ordered[-1 - math.ceil(tail)],
        np.zeros(n + m),
    )  # the others weigh nothing
    at_least_as_high = n + m - ordered.searchsorted(pooled[high])
    weights[high] = np.maximum(np.log(tail / (at_least_as_high - 0.5)), 0)
    observed = math.fsum(weights[n:])
    deviation = (
        _deviation(observed, np.sort(weights[weights > 0]), m / (n + m)) if observed else -math.inf
    )
    return Outcome(
        distance=observed / m / weights.mean() if observed else 0.0,
        effect=max(0.0, float((weights[n:] > 0).mean() - (weights[:n] > 0).mean())),
        p_value=float(ndtr(-deviation * math.sqrt((n + m) / (n + _ROWS_PER_SCORE * m)))),
        threshold=alpha,
    )


def _deviation(total: float, weights: Scores, share: float) -> float:
    """The normal score that is as rare as this sum of weights, when each is live with chance `share`.

    By saddlepoint (Barndorff-Nielsen 1986), since the sum of a few rare weights is far from normal.
    """
    total -= weights[0] / 2  # the sum moves in steps, and at its very top there is no saddlepoint
    odds, low, high = math.log(share / (1 - share)), -50.0, 50.0
    for _ in range(50):
        tilt = (low + high) / 2
        chances = expit(odds + tilt * weights)
        low, high = (tilt, high) if (chances * weights).sum() < total else (low, tilt)
    cumulant = (np.logaddexp(0, odds + tilt * weights) + math.log(1 - share)).sum()
    root = math.copysign(math.sqrt(max(0, 2 * (tilt * total - cumulant))), tilt)
    if root < 0.1:  # the correction is 0 / 0 at the mean, and of no use below it
        return root
    standardised = tilt * math.sqrt((chances * (1 - chances) * weights**2).sum())
    return root + math.log(standardised / root) / root
