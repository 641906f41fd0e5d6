"""Whether a window holds more high scores than the reference's own scores allow."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, expit, gammaln, ndtr

from driftseal.detectors.outcome import Outcome

Scores = NDArray[np.float64]

# Close reference rows are each other's neighbours, so their scores are correlated. In three
# dimensions this many rows are worth one independent score. In more, the figure is cautious.
_ROWS_PER_SCORE = 1.6
_TAIL_SHARE = 0.05
_TAIL_ROWS = 25  # of the smaller sample: the tail widens until it holds as many, up to half


def count_test(reference: Scores, live: Scores, cut: float, alpha: float) -> Outcome:
    """The distance is the share of live scores above `cut`, a percentile of the reference.

    That percentile is itself an estimate, so the count is beta-binomial, not binomial.
    """
    n = len(reference)
    m = len(live)
    flagged = int((live > cut).sum())
    above = int((reference > cut).sum())
    a = above / _ROWS_PER_SCORE + 1
    b = (n - above) / _ROWS_PER_SCORE
    counts = np.arange(flagged, m + 1)
    log_binomials = gammaln(m + 1) - gammaln(counts + 1) - gammaln(m - counts + 1)
    log_probabilities = log_binomials + betaln(counts + a, m - counts + b) - betaln(a, b)
    p_value = min(1.0, float(np.exp(log_probabilities).sum()))
    return Outcome(
        distance=flagged / m,
        effect=max(0, flagged / m - above / n),
        p_value=p_value,
        threshold=alpha,
    )


def tail_test(reference: Scores, live: Scores, alpha: float) -> Outcome:
    """A rank test on the highest pooled scores.

    The distance is the mean weight of a live row over that of any row: about 1 without drift.
    """
    n = len(reference)
    m = len(live)
    tail_share = min(0.5, max(_TAIL_SHARE, _TAIL_ROWS / min(n, m)))
    weights = _tail_weights(np.concatenate([reference, live]), (n + m) * tail_share)
    in_tail = weights > 0
    effect = max(0.0, float(in_tail[n:].mean() - in_tail[:n].mean()))
    observed = math.fsum(weights[n:])
    if not observed:
        return Outcome(distance=0.0, effect=effect, p_value=1.0, threshold=alpha)
    deviation = _deviation(observed, np.sort(weights[in_tail]), m / (n + m))
    for_correlation = math.sqrt((n + m) / (n + _ROWS_PER_SCORE * m))
    return Outcome(
        distance=observed / m / weights.mean(),
        effect=effect,
        p_value=float(ndtr(-deviation * for_correlation)),
        threshold=alpha,
    )


def _tail_weights(scores: Scores, tail_rows: float) -> Scores:
    """log(tail_rows / rank) for the highest scores, and 0 for the others."""
    ordered = np.sort(scores)
    is_high = scores >= ordered[-1 - math.ceil(tail_rows)]
    at_least_as_high = len(scores) - ordered.searchsorted(scores[is_high])
    weights = np.zeros(len(scores))
    weights[is_high] = np.maximum(np.log(tail_rows / (at_least_as_high - 0.5)), 0)
    return weights


def _deviation(total: float, weights: Scores, share: float) -> float:
    """The normal score as rare as this total, if each weight is in it with probability `share`.

    By saddlepoint (Barndorff-Nielsen 1986), since the sum of a few rare weights is far from normal.
    """
    total -= weights[0] / 2  # the sum moves in steps, and at its very top there is no saddlepoint
    log_odds = math.log(share / (1 - share))
    low = -50.0
    high = 50.0
    for _ in range(50):  # bisection, for the tilt that makes `total` the mean
        tilt = (low + high) / 2
        tilted = expit(log_odds + tilt * weights)
        if (tilted * weights).sum() < total:
            low = tilt
        else:
            high = tilt
    cumulant = (np.logaddexp(0, log_odds + tilt * weights) + math.log(1 - share)).sum()
    root = math.copysign(math.sqrt(max(0, 2 * (tilt * total - cumulant))), tilt)
    if root < 0.1:  # the correction is 0 / 0 at the mean, and of no use below it
        return root
    standardised = tilt * math.sqrt((tilted * (1 - tilted) * weights**2).sum())
    return root + math.log(standardised / root) / root
