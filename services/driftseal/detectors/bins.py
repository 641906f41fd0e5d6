"""Which of a few bins each value falls into."""

import numpy as np
from numpy.typing import NDArray

from driftseal.detectors.loops import compiled_when_busy, together


@compiled_when_busy(steps=lambda values, cuts: len(cuts) * (2 + len(values) // 1_000))
def cuts_below(values: NDArray[np.float64], cuts: NDArray[np.float64]) -> NDArray[np.intp]:
    """For each value, how many cuts are under it. Bisection mispredicts branches, so is slower."""
    counts = np.zeros(len(values), np.intp)
    for cut in cuts:
        for row in together(0, len(values)):
            counts[row] += values[row] > cut
    return counts
