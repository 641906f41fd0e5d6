"""Exact nearest neighbours by cosine, in blocks that fit a core's cache.

Turned to their principal axes, embeddings keep most of their length in the first dimensions, the head. One narrow
product then bounds each similarity from above: head · head + |tail| |tail|. Only pairs whose bound could be among the
nearest have their tails multiplied.
"""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from driftseal.detectors.loops import compiled
from driftseal.detectors.samples import Matrix, blocks, fingerprints, lengths, unit
from driftseal.detectors.threads import shared_out

Floats = NDArray[np.float32]
Whole = NDArray[np.int64]

SAME = 4e-6  # a smaller cosine distance is rounding: the two rows are copies
_QUERY_ROWS, _REFERENCE_ROWS = 1_024, 256  # the first is a multiple of the second
_LEAST_QUERY_ROWS = 128
_LEAST_ROWS_TO_TURN, _AXIS_ROWS, _TRIAL_ROWS = 4_096, 8_192, 64
_TAIL_COST, _CANDIDATE_COST = 4, 700  # in multiplications inside a matrix product


@dataclass(frozen=True)
class Neighbours:
    distances: Floats  # nearest first; NaN where the reference has no more rows to offer
    indices: Whole  # -1 there
    first_copy: Whole  # the first of the rows searched for that each is a copy of


class Index:
    def __init__(self, reference: Matrix, k: int) -> None:
        """Every row is finite and not zero."""
        self._k = k
        self._axes, self._width = _choose_head(reference, k)
        self._heads = np.empty((len(reference), self._width + 1), np.float32)
        self._tails = np.empty((len(reference), reference.shape[1] - self._width), np.float32)
        for block in blocks(reference):
            self._heads[block], self._tails[block] = self._split(reference[block])
        self._lengths = self._heads[:, -1].copy()

    def search(self, rows: Matrix) -> Neighbours:
        """Copies are searched once. Rounding would part their scores, and a rank test would then differ by machine."""
        _, firsts, copy_of = np.unique(fingerprints(rows), return_index=True, return_inverse=True)
        distinct = np.sort(firsts)
        found = self._search(
            len(distinct), lambda block: self._split(rows[distinct[block]]), np.empty(0, np.int64)
        )
        at = distinct.searchsorted(firsts[copy_of])
        return Neighbours(found.distances[at], found.indices[at], distinct[at])

    def search_itself(self, groups: Whole) -> Neighbours:
        """Each reference row's neighbours, but for its copies and its own group. Each pair is multiplied once."""
        return self._search(
            len(groups), lambda block: (self._heads[block], self._tails[block]), groups
        )

    def _search(
        self, count: int, parts: Callable[[slice], tuple[Floats, Floats]], groups: Whole
    ) -> Neighbours:
        best, nearest = (
            np.full((count, self._k), -2, np.float32),
            np.full((count, self._k), -1, np.int64),
        )
        first_copy = np.arange(count)

        size = _QUERY_ROWS if len(groups) else _even_share(count)
        locks = [threading.Lock() for _ in range(0, count, size)]

        def keep(
            bounds: Floats, start: int, own_lengths: Floats, tails: Floats, first: int
        ) -> None:
            marks = np.zeros(-(-bounds.shape[1] // 8) * 8, np.uint8)
            queue = np.empty((2, len(marks) + 1), np.uint32)
            with locks[start // size]:
                _keep_nearest(
                    bounds, start, own_lengths, tails, first, self._lengths, self._tails,
                    groups, best, nearest, first_copy, marks, marks.view(np.uint64), queue,
                )  # fmt: skip

        def search_block(start: int) -> None:
            heads, tails = parts(slice(start, start + size))
            own_lengths, room = (
                heads[:, -1].copy(),
                np.empty(len(heads) * _REFERENCE_ROWS, np.float32),
            )
            for first in range(start if len(groups) else 0, len(self._heads), _REFERENCE_ROWS):
                block = slice(first, first + _REFERENCE_ROWS)
                others = self._heads[block]
                bounds = np.matmul(
                    heads, others.T, out=room[: len(heads) * len(others)].reshape(len(heads), -1)
                )
                keep(bounds, start, own_lengths, tails, first)
                if len(groups) and first >= start + size:
                    keep(
                        np.ascontiguousarray(bounds.T),
                        first,
                        self._lengths[block],
                        self._tails[block],
                        start,
                    )

        shared_out(search_block, range(0, count, size))
        distances = np.where(1 - best < SAME, 0, 1 - best)
        return Neighbours(np.where(nearest < 0, np.nan, distances), nearest, first_copy)

    def _split(self, rows: Matrix) -> tuple[Floats, Floats]:
        return _split(unit(rows) if self._axes is None else unit(rows) @ self._axes, self._width)


def _even_share(count: int) -> int:
    """The rows in each of an even number of blocks, so that threads end together. A few rows stay in one."""
    return max(_LEAST_QUERY_ROWS, math.ceil(count / (2 * math.ceil(count / (2 * _QUERY_ROWS)))))


def _split(turned: Floats, width: int) -> tuple[Floats, Floats]:
    """Heads, each followed by the length of its tail; and tails."""
    tails = np.ascontiguousarray(turned[:, width:])
    return np.column_stack([turned[:, :width], lengths(tails).astype(np.float32)]), tails


def _choose_head(reference: Matrix, k: int) -> tuple[Floats | None, int]:
    """The axes and width that would cost least for a few of the reference's own rows. It changes speed, not results."""
    count, dimensions = reference.shape
    if count < max(_LEAST_ROWS_TO_TURN, 8 * dimensions, 8 * k) or dimensions < 64:
        return None, dimensions
    sample = unit(reference[:: max(1, count // max(_AXIS_ROWS, 4 * k))])
    axes = np.ascontiguousarray(
        np.linalg.eigh((sample.T @ sample).astype(np.float64))[1][:, ::-1], np.float32
    )
    turned = sample @ axes
    trials = slice(None, None, len(turned) // _TRIAL_ROWS)
    rank = 2 + 2 * k * len(sample) // count  # about where a search's floor stands, midway
    floors = np.partition(turned[trials] @ turned.T, -rank, axis=1)[:, [-rank]]
    costs = {dimensions: float(dimensions)}
    for width in (dimensions * eighths // 8 for eighths in range(1, 6)):
        heads, _ = _split(turned, width)
        candidates = (heads[trials] @ heads.T > floors).mean()
        costs[width] = width + candidates * (_CANDIDATE_COST + _TAIL_COST * (dimensions - width))
    width = min(costs, key=costs.__getitem__)
    return (axes if width < dimensions else None), width


@partial(compiled, fastmath={"reassoc", "contract"})
def _keep_nearest(
    bounds: Floats, start: int, own_lengths: Floats, own_tails: Floats, first: int, lengths: Floats, tails: Floats,
    groups: Whole, best: Floats, nearest: Whole, first_copy: Whole,
    marks: NDArray[np.uint8], words: NDArray[np.uint64], queue: NDArray[np.uint32],
) -> None:  # fmt: skip
    """Merges one block of bounds into each query's sorted best. `words` is `marks`, eight at a time."""
    last, width = best.shape[1] - 1, bounds.shape[1]
    for row in range(len(bounds)):
        query = start + row
        floor = best[query, last]
        # Candidates are few and scattered, so they are gathered without a branch to mispredict.
        for column in range(width):
            marks[column] = bounds[row, column] > floor
        marked = candidates = np.uint64(0)
        for word in range(len(words)):
            queue[0, marked] = word
            marked += np.uint64(words[word] != 0)
        for at in range(marked):
            for byte in range(8):
                mark = np.uint64(queue[0, at] * 8 + byte)
                queue[1, candidates] = mark
                candidates += marks[mark]

        for at in range(candidates):
            column = queue[1, at]
            if bounds[row, column] <= floor:
                continue
            other = np.uint64(first + column)
            similarity = bounds[row, column] - own_lengths[row] * lengths[other]
            for dimension in range(tails.shape[1]):
                similarity += own_tails[row, dimension] * tails[other, dimension]
            if similarity <= floor:
                continue
            if len(groups):
                if similarity > 1 - SAME and other < first_copy[query]:
                    first_copy[query] = other
                if similarity > 1 - SAME or groups[other] == groups[query]:
                    continue
            place = last
            while place and best[query, place - 1] < similarity:
                best[query, place], nearest[query, place] = (
                    best[query, place - 1],
                    nearest[query, place - 1],
                )
                place -= 1
            best[query, place], nearest[query, place] = similarity, other
            floor = best[query, last]
