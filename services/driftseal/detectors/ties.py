"""Values that repeat, in sorted samples."""

import numpy as np
from numpy.typing import NDArray

_LEAST_SHARE = 0.001  # rarer ties cannot move a distance
_OF_THE_GAP = 0.05
_SINGLE_PRECISION = 1e-6


def greatest_pile_up(reference: NDArray[np.float64], live: NDArray[np.float64], share: float) -> tuple[float, int, int]:
    """The value whose share rose most, with its count on each side. Only values above `share` of live are sure to be
    found. Without any, the counts are zero."""
    marks = live[:: max(1, int(share * len(live)) // 2)]
    repeated = marks[1:][marks[1:] == marks[:-1]]
    if not len(repeated):
        return 0.0, 0, 0
    before = reference.searchsorted(repeated, "right") - reference.searchsorted(repeated)
    after = live.searchsorted(repeated, "right") - live.searchsorted(repeated)
    most = (after * len(reference) - before * len(live)).argmax()
    return float(repeated[most]), int(before[most]), int(after[most])


class CommonValues:
    """The values that a reference repeats. At another precision they would seem to have moved, all at once."""

    def __init__(self, reference: NDArray[np.float64], tolerance: float) -> None:
        starts = np.flatnonzero(np.diff(reference, prepend=-np.inf, append=np.inf))
        distinct, common = reference[starts[:-1]], np.diff(starts) >= max(2, _LEAST_SHARE * len(reference))
        gaps = np.diff(distinct, prepend=-np.inf, append=np.inf)
        self._values = distinct[common]
        relative = tolerance if len(distinct) > 1 else min(tolerance, _SINGLE_PRECISION)
        reach = np.minimum(relative * np.abs(self._values), _OF_THE_GAP * np.minimum(gaps[:-1], gaps[1:])[common])
        reach = np.minimum(reach, np.where(self._values % 1 == 0, 0.25, np.inf))  # 2016 is never 2015
        self._bounds = np.column_stack([self._values - reach, np.nextafter(self._values + reach, np.inf)]).ravel()

    def restore(self, live: NDArray[np.float64]) -> None:
        """Sets each value that is within the tolerance of a common one to that value. The order is kept."""
        if not len(self._values) or not len(live):
            return
        places = live.searchsorted(self._bounds)
        starts, stops = places[::2], places[1::2]
        inexact = (live.take(starts, mode="clip") != self._values) | (live[stops - 1] != self._values)
        for at in np.flatnonzero(inexact & (stops > starts)).tolist():
            live[starts[at] : stops[at]] = self._values[at]
