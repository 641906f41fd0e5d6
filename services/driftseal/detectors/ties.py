"""Values that repeat, in sorted samples."""

import math
from bisect import bisect_left, bisect_right

import numpy as np
from numpy.typing import NDArray

from driftseal.detectors.loops import compiled_when_busy

_LEAST_SHARE = 0.001  # rarer ties cannot move a distance
_OF_THE_GAP = 0.05  # to its nearest neighbour: the furthest that rounding may move a value
_OF_A_WHOLE_NUMBER = 0.25  # likewise, so that 2016 is never taken for 2015
_SINGLE_PRECISION = 1e-6


@compiled_when_busy(steps=lambda live, least: 20 + len(live) // least)
def piles(live: NDArray[np.float64], least: int) -> NDArray[np.float64]:
    """The point masses of a sorted sample: a row for each value that comes `least` times or more.

    A row holds the value, its count, and the two ends of the span that would round to it. The span
    reaches halfway to the nearer neighbour. The sample's lowest and highest values have no span.
    """
    found = np.empty((len(live) // least, 4))
    count = 0
    start = 0
    while start + least <= len(live):
        value = live[start + least - 1]
        if live[start] != value:
            start = bisect_left(live, value, start)
            continue
        stop = bisect_right(live, value, start + least)
        reach = 0.0
        if start and stop < len(live):
            reach = min(value - live[start - 1], live[stop] - value) / 2
        found[count, 0] = value
        found[count, 1] = stop - start
        found[count, 2] = value - reach
        found[count, 3] = value + reach
        count += 1
        start = stop
    return found[:count]


class CommonValues:
    """The values that a reference repeats.

    Sent at another precision, all copies of one would seem to have moved at once.
    """

    def __init__(self, reference: NDArray[np.float64], tolerance: float) -> None:
        """`reference` is sorted, and `tolerance` is relative."""
        least = max(2, math.ceil(_LEAST_SHARE * len(reference)))
        self._values = piles(reference, least)[:, 0]
        if not len(self._values):
            return
        first = reference.searchsorted(self._values)
        stop = reference.searchsorted(self._values, "right")
        values = reference[first]
        padded = np.concatenate([[-np.inf], reference, [np.inf]])
        gaps = np.minimum(values - padded[first], padded[stop + 1] - values)
        if reference[0] == reference[-1]:  # a constant has no gaps to limit the tolerance
            tolerance = min(tolerance, _SINGLE_PRECISION)
        reach = np.minimum(tolerance * np.abs(values), _OF_THE_GAP * gaps)
        reach = np.minimum(reach, np.where(values % 1 == 0, _OF_A_WHOLE_NUMBER, np.inf))
        lows = values - reach
        highs = np.nextafter(values + reach, np.inf)
        self._values = values
        self._bounds = np.column_stack([lows, highs]).ravel()

    def restored(self, live: NDArray[np.float64]) -> NDArray[np.float64]:
        """The sorted values, each snapped to a common one that is within its tolerance."""
        if not len(self._values) or not len(live):
            return live
        places = live.searchsorted(self._bounds)
        starts = places[::2]
        stops = places[1::2]
        first_differs = live.take(starts, mode="clip") != self._values
        last_differs = live[stops - 1] != self._values
        moved = np.flatnonzero((first_differs | last_differs) & (stops > starts)).tolist()
        snapped = live.copy() if moved else live
        for at in moved:
            snapped[starts[at] : stops[at]] = self._values[at]
        return snapped
