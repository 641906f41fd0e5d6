"""Whether ordinary windows vary more than chance allows, and how large an effect they reach."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from driftseal.checks.calibration.history import FEWEST_WINDOWS

# Values of `excess_variation`
SUSPICIOUS = 1.5
SURE = 4.0


def excess_variation(p_values: Sequence[float]) -> float:
    """How much smaller the p-values are than chance would make them, in standard deviations."""
    count = len(p_values)
    surprises = [-math.log(max(p_value, 1e-300)) for p_value in p_values]
    all_together = (sum(surprises) - count) / math.sqrt(count)  # Fisher's method
    least_alone = (max(surprises) - math.log(count)) / 2
    return max(all_together, least_alone)


def ordinary_effect(effects: Sequence[float], p_values: Sequence[float], alpha: float) -> float:
    """The effect that a share alpha of ordinary windows exceed.

    It is 0 where chance explains the windows, since then the test's own p-value holds.
    """
    if len(effects) < FEWEST_WINDOWS or excess_variation(p_values) <= SUSPICIOUS:
        return 0.0
    count = len(effects)
    reach = stdtrit(count - 1, 1 - alpha) * math.sqrt(1 + 1 / count)  # Student's prediction bound
    limit = np.mean(effects) + reach * np.std(effects, ddof=1)
    within_reach = (1 + max(effects)) / 2  # few windows must not rule out every effect
    return float(min(limit, within_reach))
