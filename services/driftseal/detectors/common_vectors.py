"""Whether a vector that the reference often repeats has become rare, as when a health check stops.

Tests of the whole distribution see that poorly: to them, its copies are ordinary rows.
"""

from scipy.special import bdtr

from driftseal.detectors.outcome import Outcome
from driftseal.detectors.repeats import CountedRows


def common_vectors_test(counted: CountedRows, alpha: float) -> Outcome:
    """The distance and the effect are the largest fall in the share of any one vector."""
    n = int(counted.reference.sum())
    m = int(counted.live.sum())
    before = counted.reference_copies
    after = counted.live_copies
    p_values = bdtr(after, before + after, m / (n + m))
    fall = float((before / n - after / m).max(initial=0))
    # Any row of the reference could have turned out to be a repeated one.
    corrected = min(1.0, n * float(p_values.min(initial=1)))
    return Outcome(distance=fall, effect=fall, p_value=corrected, threshold=alpha)
