"""Rows that repeat others but for noise, as when one text is embedded twice on a GPU.

Comparing every pair would take too long. So rows are sorted by a sketch, a random projection that
all their columns bear on, which puts copies side by side. Only rows that are neighbours in that
order are compared, and it is their whole vectors that decide.
"""

import math
from typing import NamedTuple

import numpy as np

from driftseal.detectors.samples import Doubles, Indices, Mask, Rows, blocks, lengths
from driftseal.detectors.views import Stack

# Rows are copies if their squared distance is under this share of the mean one between two rows.
_NEAR = 0.002

# In few dimensions rows lie close by chance. Copies differ from those in that hardly any more
# pairs turn up when the limit is widened.
_WIDER_LIMIT = 10  # times the limit for copies
_MOST_GROWTH = 1.5  # of the number of pairs within it

_SKETCH_COLUMNS = 32
_SKETCH_ERROR = 4  # a sketch overstates a squared distance by this factor once in 10^12 pairs
_SIGNED_COLUMNS = 14  # their signs make a sort's buckets
_SORTS = 4


class _SortedRows(NamedTuple):
    positions: Indices
    gaps: Doubles
    """From each row to the next: the squared distance, in multiples of the limit for copies."""


def group_near_copies(rows: Rows) -> Indices:
    """A group number for each row, which its near copies share. Numbers run from 0 without gaps.

    Rows must be finite and not zero. If all are equal, nothing shows what is near, and each is
    its own group.
    """
    groups = np.arange(len(rows))
    if all((rows[block] == rows[:1]).all() for block in blocks(rows)):
        return groups
    sorter = _Sorter(rows)
    if not sorter.variance:  # they differ too little for the sketch to show
        return groups

    # Noise flips the sign of a value near 0, which splits a group. Later sorts rejoin it.
    representatives = np.arange(len(rows))  # one row of each group
    for turn in range(_SORTS):
        positions, gaps = sorter.sort(representatives, turn)
        if turn == 0 and not _has_copies(gaps):
            break
        starts_group = np.append(True, gaps >= 1)
        new_groups = np.empty(len(representatives), np.intp)  # by old group number
        new_groups[groups[positions]] = np.cumsum(starts_group) - 1
        groups = new_groups[groups]
        representatives = positions[starts_group]
    return groups


def are_near_copies(rows: Rows, originals: Rows) -> Mask:
    """Which of `rows` are near copies of any of `originals`."""
    if not len(originals):
        return np.zeros(len(rows), np.bool_)
    groups = group_near_copies(Stack(rows, originals))
    return np.isin(groups[: len(rows)], groups[len(rows) :])


def _has_copies(gaps: Doubles) -> bool:
    near = np.count_nonzero(gaps < 1)
    fairly_near = np.count_nonzero(gaps < _WIDER_LIMIT)
    return bool(near > 0 and fairly_near <= _MOST_GROWTH * near)


class _Sorter:
    """Sorts rows so that most copies come side by side."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._sketches = _sketch(rows)
        self._sketches -= self._sketches.mean(axis=0)
        self.variance = float(self._sketches.var(axis=0).sum())

    def sort(self, positions: Indices, turn: int) -> _SortedRows:
        """Sorts the rows at these positions. Each turn goes by other columns of the sketch."""
        columns_per_turn = _SKETCH_COLUMNS // _SORTS
        sketches = np.roll(self._sketches[positions], turn * columns_per_turn, axis=1)
        signs = sketches[:, :_SIGNED_COLUMNS] > 0
        buckets = signs @ (1 << np.arange(_SIGNED_COLUMNS))
        order = np.lexsort((sketches[:, -1], buckets))
        positions = positions[order]

        # Most neighbours are so far apart that their sketches show it.
        sketch_gaps = _gaps(np.diff(sketches[order], axis=0), self.variance)
        candidates = np.flatnonzero(sketch_gaps < _SKETCH_ERROR * _WIDER_LIMIT)
        gaps = np.full(len(sketch_gaps), np.inf)
        for block in blocks(self._rows):
            pairs = candidates[block]
            gaps[pairs] = self._whole_gaps(positions[pairs], positions[pairs + 1])
        return _SortedRows(positions, gaps)

    def _whole_gaps(self, firsts: Indices, seconds: Indices) -> Doubles:
        rows = self._rows[firsts].astype(np.float64)
        # A few very long rows raise the variance, and must not make copies of all the short ones.
        variances = np.minimum(self.variance, lengths(rows) ** 2)
        return _gaps(rows - self._rows[seconds], variances)


def _gaps(differences: Doubles, variance: Doubles | float) -> Doubles:
    """The squared length of each difference, in multiples of the limit for copies."""
    mean_squared_distance = 2 * variance
    return lengths(differences) ** 2 / (_NEAR * mean_squared_distance)


def _sketch(rows: Rows) -> Doubles:
    """A fixed random projection, which keeps distances roughly as they are.

    It is in double precision, so that one machine's rounding does not sort rows unlike another's.
    """
    # The raw stream, unlike a Generator's, is the same in every version of NumPy.
    bits = np.random.PCG64(0).random_raw((rows.shape[1], _SKETCH_COLUMNS))
    uniform = bits / 2.0**64 - 0.5  # its variance is 1/12
    projection = uniform * math.sqrt(12 / _SKETCH_COLUMNS)
    return np.concatenate([rows[block] @ projection for block in blocks(rows)])
