"""Values that repeat, in sorted samples."""

import math
from bisect import bisect_left, bisect_right

import numpy as np
from numpy.typing import NDArray

from driftseal.detectors.loops import compiled_when_busy

_LEAST_SHARE = 0.001  # rarer ties cannot move a distance
_OF_THE_GAP = 0.05
_SINGLE_PRECISION = 1e-6


@compiled_when_busy(steps=lambda live, least: 20 + len(live) // least)
def piles(live: NDArray[np.float64], least: int) -> NDArray[np.float64]:
    """A row for each value that comes at least `least` times: the value, its count, and the ends of the span that
    would round to it, going by its nearer neighbour. The least and greatest values have no span."""
    found, count, start = np.empty((len(live) // least, 4)), 0, 0
    while start + least <= len(live):
        stop, value = start + least, live[start + least - 1]
        if live[start] != value:
            start = bisect_left(live, value, start)
            continue
        stop = bisect_right(live, value, stop)
        reach = (
            min(value - live[start - 1], live[stop] - value) / 2
            if start and stop < len(live)
            else 0.0
        )
        found[count, 0], found[count, 1], found[count, 2], found[count, 3] = (
            value,
            stop - start,
            value - reach,
            value + reach,
        )
        count, start = count + 1, stop
    return found[:count]


class CommonValues:
    """The values that a reference repeats. At another precision they would seem to have moved, all at once."""

    def __init__(self, reference: NDArray[np.float64], tolerance: float) -> None:
        least = max(2, math.ceil(_LEAST_SHARE * len(reference)))
        self._values = piles(reference, least)[:, 0]
        if not len(self._values):
            return
        first, stop = (
            reference.searchsorted(self._values),
            reference.searchsorted(self._values, "right"),
        )
        padded = np.concatenate([[-np.inf], reference, [np.inf]])
        self._values, under, over = reference[first], padded[first], padded[stop + 1]
        relative = tolerance if reference[0] < reference[-1] else min(tolerance, _SINGLE_PRECISION)
        reach = np.minimum(
            relative * np.abs(self._values),
            _OF_THE_GAP * np.minimum(self._values - under, over - self._values),
        )
        reach = np.minimum(
            reach, np.where(self._values % 1 == 0, 0.25, np.inf)
        )  # 2016 is never 2015
        self._bounds = np.column_stack(
            [self._values - reach, np.nextafter(self._values + reach, np.inf)]
        ).ravel()

    def restore(self, live: NDArray[np.float64]) -> None:
        """Sets each value that is within the tolerance of a common one to that value. The order is kept."""
        if not len(self._values) or not len(live):
            return
        places = live.searchsorted(self._bounds)
        starts, stops = places[::2], places[1::2]
        inexact = (live.take(starts, mode="clip") != self._values) | (
            live[stops - 1] != self._values
        )
        for at in np.flatnonzero(inexact & (stops > starts)).tolist():
            live[starts[at] : stops[at]] = self._values[at]
