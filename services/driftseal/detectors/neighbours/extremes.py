"""Whether a few scores lie too far beyond the reference's highest.

Ranks cannot show that: the three highest of 2,500 scores all fall to a window of 500 once in 125
times, however high they are. So the reference's tail is extended as an exponential one (peaks over
a threshold). Where distances have a known bound, the tail is shaped to end there.
"""

import math

import numpy as np
from scipy.special import bdtrc, gammaincinv

from driftseal.detectors.neighbours.excess import Scores
from driftseal.detectors.neighbours.search import Index
from driftseal.detectors.outcome import Outcome

# One row is never enough: any traffic has a rare kind that its reference happened to miss.
_COUNTS = (2, 3, 5, 8)
_RANDOM_ROWS = 200
_TAIL_SHARE = 0.05
_LEAST_TAIL_ROWS = 10
_LEAST_SCALE = 1e-3  # of the tail; a smaller one is rounding
# A small p-value comes from the chance that the tail is much longer than it looks. So these
# quantiles of its rate are closest where the rate is low.
_RATE_QUANTILES = np.geomspace(1e-12, 1, 400)


def score_bound(index: Index, dimensions: int, reference: Scores) -> float:
    """About the most that a direction scores when it has nothing to do with any reference row.

    It is infinite unless all of the reference's scores are below that of a typical such direction.
    The lowest directions are no guide: one odd row in a reference often reaches them.
    """
    directions = np.random.default_rng(0).standard_normal((_RANDOM_ROWS, dimensions), np.float32)
    typical, high = np.percentile(index.search(directions).distances.mean(axis=1), [50, 99])
    return float(high) if reference.max(initial=0) < typical else math.inf


def extreme_test(reference: Scores, live: Scores, alpha: float, bound: float = math.inf) -> Outcome:
    """The distance and the effect are the share of live scores above all of the reference's."""
    if bound < math.inf:
        reference = _stretched(reference, bound)
        live = _stretched(live, bound)
    beyond = np.sort(live[live > reference.max()])[::-1]
    p_values = [
        len(_COUNTS) * _chance_of_reaching(reference, beyond[count - 1], count, len(live))
        for count in _COUNTS
        if count <= len(beyond)
    ]
    share = len(beyond) / len(live)
    return Outcome(distance=share, effect=share, p_value=min([1.0, *p_values]), threshold=alpha)


def _stretched(scores: Scores, bound: float) -> Scores:
    """Scores that thin out towards the bound, as ones with an exponential tail."""
    return -np.log(np.maximum(bound - scores, _LEAST_SCALE))


def _chance_of_reaching(reference: Scores, score: float, count: int, rows: int) -> float:
    """That at least `count` of so many ordinary rows score this high."""
    tail_rows = max(_LEAST_TAIL_ROWS, math.ceil(_TAIL_SHARE * len(reference)))
    tail_rows = min(tail_rows, len(reference) - 1)
    tail = np.sort(reference)[-tail_rows - 1 :]
    total_excess = max(float((tail - tail[0]).sum()), _LEAST_SCALE * tail_rows)
    rates = gammaincinv(tail_rows, _RATE_QUANTILES[:-1]) / total_excess
    row_chances = (tail_rows + 1) / (len(reference) + 1) * np.exp(-rates * (score - tail[0]))
    chances = bdtrc(count - 1, rows, row_chances)
    return float(_RATE_QUANTILES[0] + chances @ np.diff(_RATE_QUANTILES))
