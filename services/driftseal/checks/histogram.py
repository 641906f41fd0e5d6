"""A numeric column's usable values, and its chart against the reference."""

import math
from operator import sub
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from driftseal.checks.result import Chart

_CHART_BINS = 25  # at most, but for the rounding of the ends
_ROWS_PER_OUTLIER = 200  # at each end of the reference, one row in so many does not set the bins
_NOT_FINITE = np.array([np.inf, np.nan])


class Numbers(NamedTuple):
    """A column in which NaN stands for a missing value, and infinity for an invalid one."""

    observed: NDArray[np.float64]  # sorted and finite
    missing: int
    invalid: int

    @classmethod
    def of(cls, values: NDArray[np.float64]) -> Self:
        ordered = values.copy()
        ordered.sort()
        return cls.of_ordered(ordered)

    @classmethod
    def of_ordered(cls, ordered: NDArray[np.float64]) -> Self:
        """Sorting puts the finite values first, then infinity, then NaN."""
        finite, not_missing = ordered.searchsorted(_NOT_FINITE).tolist()
        return cls(ordered[:finite], len(ordered) - not_missing, not_missing - finite)


class Histogram:
    """Bins of a round width over the bulk of the reference, and one more on each side of it."""

    def __init__(self, reference: Numbers) -> None:
        values = reference.observed if len(reference.observed) else np.zeros(1)
        outliers = len(values) // _ROWS_PER_OUTLIER
        edges = _round_edges(values[outliers : len(values) - outliers])
        lower_edges = edges[:-1] or edges
        last_edge = math.nextafter(edges[-1], math.inf)  # the last inner bin holds both its ends
        self._cuts = np.array([*lower_edges, last_edge])
        self._edges = edges
        self._reference = self._count(reference)

    def chart(self, live: Numbers) -> Chart:
        return {"edges": self._edges, "reference": self._reference, "live": self._count(live)}

    def _count(self, numbers: Numbers) -> list[int]:
        below = numbers.observed.searchsorted(self._cuts).tolist()
        return list(map(sub, [*below, len(numbers.observed)], [0, *below]))


def _round_edges(bulk: NDArray[np.float64]) -> list[float]:
    low = float(bulk[0])
    high = float(bulk[-1])
    least_step = high / _CHART_BINS - low / _CHART_BINS  # high - low could overflow
    if not 1e-300 < least_step < 1e300:
        return sorted({low, high})
    is_whole = low.is_integer() and bool((bulk == np.floor(bulk)).all())
    if is_whole:
        least_step = max(1.0, least_step)
    power = 10.0 ** math.floor(math.log10(least_step))
    round_steps = [power * digit for digit in (1, 2, 5, 10, 20)]
    step = min(step for step in round_steps if step >= least_step)

    first = math.floor(low / step)
    last = math.ceil(high / step)
    if is_whole:  # the greatest whole number has a bin of its own
        last = math.floor(high / step) + 1
    edges = {float(f"{step * at:.15g}") for at in range(first, last + 1)}
    return sorted(edges)
