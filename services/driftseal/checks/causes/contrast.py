"""How much more a slice has of some marked rows than the rest has, beyond what is usual in each.

A fault is taken to mark a share of the rows that would not have been marked. That share is a
slice's lift. It is 0 for a slice that is as in the reference, however many marks are usual there.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftseal.checks.causes.candidates import FEWEST_ROWS

Counts = NDArray[np.int64]
Floats = NDArray[np.float64]

_PRIOR_ROWS = 0.5  # of the whole reference, added to each slice, so that a new one has its rate
_TINY = 1e-9


class Marked(NamedTuple):
    """The rows and the marked rows of each slice, in the window and in the reference."""

    rows: Counts
    marked: Counts
    reference_rows: Counts
    reference_marked: Counts

    def at(self, place: int) -> "Marked":
        return Marked(*(counts[place : place + 1] for counts in self))

    def less(self, part: "Marked") -> "Marked":
        return Marked(*map(np.subtract, self, part))


class Lift:
    """Of each of some slices. `whole` counts all rows."""

    def __init__(self, counts: Marked, whole: Marked) -> None:
        self._counts = counts
        self._whole = whole
        prior = _PRIOR_ROWS * whole.reference_marked / np.maximum(whole.reference_rows, 1)
        self.usual = (counts.reference_marked + prior) / (counts.reference_rows + _PRIOR_ROWS)
        expected = counts.rows * self.usual
        self.excess = counts.marked - expected
        self.room = counts.rows - expected + _TINY
        self.lift = self.excess / self.room

    def variance(self, lift: Floats | float) -> Floats:
        """Of the lift, if it were truly that one.

        The rate is taken halfway to the one seen, so that a few rare marks cannot look certain.
        """
        counts = self._counts
        rows = np.maximum(counts.rows, 1)
        supposed = self.usual + np.maximum(lift, 0) * (1 - self.usual)
        rate = (supposed + counts.marked / rows) / 2
        known = np.where(counts.reference_rows, counts.reference_rows, self._whole.reference_rows)
        spread = rate * (1 - rate) / rows + self.usual * (1 - self.usual) / np.maximum(known, 1)
        variance: Floats = spread / (1 - self.usual + _TINY) ** 2 + _TINY
        return variance


class Contrast:
    """Each of some slices against the rest of the rows."""

    def __init__(self, counts: Marked, whole: Marked) -> None:
        self.counts = counts
        self.inside = Lift(counts, whole)
        self.outside = Lift(whole.less(counts), whole)
        room = self.inside.room + self.outside.room
        self._overall = (self.inside.excess + self.outside.excess) / room
        self._difference = self.inside.lift - self.outside.lift
        explained = self._difference**2 * self.inside.room * self.outside.room / room
        is_proper = np.minimum(counts.rows, whole.rows - counts.rows) >= FEWEST_ROWS
        self.gain: Floats = np.where(is_proper & (self._difference > 0), explained, 0)
        """The variation in lift that the slice accounts for. A fault's own slice has the most."""

    @cached_property
    def score(self) -> Floats:
        """How far the slice stands out, in standard errors."""
        variance = self.inside.variance(self._overall) + self.outside.variance(self._overall)
        score: Floats = self._difference / np.sqrt(variance)
        return score
