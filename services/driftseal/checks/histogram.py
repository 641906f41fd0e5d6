"""One numeric column, against its reference."""

import math
from operator import sub
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from driftseal.checks.result import Chart

_CHART_BINS = 25  # at most, but for the rounding of the ends
_NOT_FINITE = np.array([np.inf, np.nan])


class Numbers(NamedTuple):
    observed: NDArray[np.float64]  # sorted and finite
    missing: int
    invalid: int

    @classmethod
    def of(cls, values: NDArray[np.float64]) -> Self:
        ordered = values.copy()
        ordered.sort()  # finite values, then infinity, then NaN
        finite, not_missing = ordered.searchsorted(_NOT_FINITE).tolist()
        return cls(ordered[:finite], len(values) - not_missing, not_missing - finite)


class Histogram:
    """Bins of a round width over the bulk of the reference, with one more on each side for what lies beyond."""

    def __init__(self, reference: Numbers) -> None:
        values = reference.observed if len(reference.observed) else np.zeros(1)
        edges = _round_edges(values[len(values) // 200 : len(values) - len(values) // 200])
        self._cuts = np.array(
            [*edges[: max(1, len(edges) - 1)], math.nextafter(edges[-1], math.inf)]
        )
        self._edges = edges
        self._reference = self._count(reference)

    def chart(self, live: Numbers) -> Chart:
        return {"edges": self._edges, "reference": self._reference, "live": self._count(live)}

    def _count(self, numbers: Numbers) -> list[int]:
        below = numbers.observed.searchsorted(self._cuts).tolist()
        return list(map(sub, [*below, len(numbers.observed)], [0, *below]))


def _round_edges(bulk: NDArray[np.float64]) -> list[float]:
    low, high = float(bulk[0]), float(bulk[-1])
    least = high / _CHART_BINS - low / _CHART_BINS
    if not 1e-300 < least < 1e300:
        return sorted({low, high})
    if whole := low.is_integer() and bool((bulk == np.floor(bulk)).all()):
        least = max(1.0, least)
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * digit for digit in (1, 2, 5, 10, 20) if power * digit >= least)
    last = (
        math.floor(high / step) + 1 if whole else math.ceil(high / step)
    )  # the greatest whole number has its own bin
    return sorted({float(f"{step * at:.15g}") for at in range(math.floor(low / step), last + 1)})
