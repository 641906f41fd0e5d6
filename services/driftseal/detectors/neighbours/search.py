"""Exact nearest neighbours by cosine, in blocks that fit a core's cache.

Rotated to their principal axes, embeddings have most of their length in the first dimensions, the
head. One narrow product then bounds each similarity from above: head · head + |tail| |tail|. Only
pairs whose bound could be among the nearest have their tails multiplied.
"""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from driftseal.detectors.loops import compiled
from driftseal.detectors.samples import Floats, Matrix, Rows, blocks, fingerprints, lengths, unit
from driftseal.detectors.threads import shared_out

Integers = NDArray[np.int64]

_SAME = 4e-6  # a smaller cosine distance is rounding: the two rows are copies
_REFERENCE_ROWS = 256  # in a block
_QUERY_ROWS = 4 * _REFERENCE_ROWS
_LEAST_QUERY_ROWS = 128

# For choosing the head
_LEAST_ROWS_TO_ROTATE = 4_096
_AXIS_ROWS = 8_192
_TRIAL_ROWS = 64
_TAIL_COST = 4  # of each dimension of a tail, in multiplications inside a matrix product
_CANDIDATE_COST = 700  # of each pair that passes the bound, likewise


@dataclass(frozen=True)
class Neighbours:
    """One row for each query."""

    distances: Floats  # nearest first; NaN where the reference has no more rows to offer
    indices: Integers  # -1 there
    first_copy: Integers  # the first query that equals this one


class Index:
    """Finds the k nearest rows of a reference."""

    def __init__(self, reference: Rows, k: int) -> None:
        """Every row, here and in queries, must be finite and not zero."""
        self._k = k
        self._axes, self._width = _choose_head(reference, k)
        self._heads = np.empty((len(reference), self._width + 1), np.float32)
        self._tails = np.empty((len(reference), reference.shape[1] - self._width), np.float32)
        for block in blocks(reference):
            self._heads[block], self._tails[block] = self._split(reference[block])
        self._tail_lengths = self._heads[:, -1].copy()

    def search(self, rows: Rows) -> Neighbours:
        """Copies are searched once, or rounding would break their tie differently by machine."""
        _, firsts, copy_of = np.unique(fingerprints(rows), return_index=True, return_inverse=True)
        distinct = np.sort(firsts)

        def queries(block: slice) -> tuple[Floats, Floats]:
            return self._split(rows[distinct[block]])

        found = self._search(len(distinct), queries, groups=np.empty(0, np.int64))
        at = distinct.searchsorted(firsts[copy_of])
        return Neighbours(found.distances[at], found.indices[at], distinct[at])

    def search_itself(self, groups: Integers) -> Neighbours:
        """Each reference row's neighbours, other than its copies and the rows of its group."""

        def queries(block: slice) -> tuple[Floats, Floats]:
            return self._heads[block], self._tails[block]

        return self._search(len(groups), queries, groups)

    def _search(
        self, count: int, queries: Callable[[slice], tuple[Floats, Floats]], groups: Integers
    ) -> Neighbours:
        """`queries` gives a block's heads and tails. `groups` is empty unless they are our own."""
        is_own = len(groups) > 0
        best = np.full((count, self._k), -2, np.float32)  # similarities; any real one is higher
        nearest = np.full((count, self._k), -1, np.int64)
        first_copy = np.arange(count)
        size = _QUERY_ROWS if is_own else _even_share(count)
        locks = [threading.Lock() for _ in range(0, count, size)]

        def merge(
            bounds: Floats, start: int, tail_lengths: Floats, tails: Floats, first: int
        ) -> None:
            marks = np.zeros(8 * math.ceil(bounds.shape[1] / 8), np.uint8)
            queue = np.empty((2, len(marks) + 1), np.uint32)
            with locks[start // size]:
                _merge_nearest(
                    bounds,
                    start, tail_lengths, tails,
                    first, self._tail_lengths, self._tails, groups,
                    best, nearest, first_copy,
                    marks, marks.view(np.uint64), queue,
                )  # fmt: skip

        def search_block(start: int) -> None:
            heads, tails = queries(slice(start, start + size))
            tail_lengths = heads[:, -1].copy()
            scratch = np.empty(len(heads) * _REFERENCE_ROWS, np.float32)
            # Among the reference's own rows, each pair is multiplied once and serves both.
            for first in range(start if is_own else 0, len(self._heads), _REFERENCE_ROWS):
                block = slice(first, first + _REFERENCE_ROWS)
                others = self._heads[block]
                bounds = scratch[: len(heads) * len(others)].reshape(len(heads), -1)
                np.matmul(heads, others.T, out=bounds)
                merge(bounds, start, tail_lengths, tails, first)
                if is_own and first >= start + size:
                    mirrored = np.ascontiguousarray(bounds.T)
                    merge(mirrored, first, self._tail_lengths[block], self._tails[block], start)

        shared_out(search_block, range(0, count, size))
        distances = np.where(1 - best < _SAME, 0, 1 - best)
        return Neighbours(np.where(nearest < 0, np.nan, distances), nearest, first_copy)

    def _split(self, rows: Matrix) -> tuple[Floats, Floats]:
        directions = unit(rows)
        if self._axes is not None:
            directions = directions @ self._axes
        return _split(directions, self._width)


def _even_share(count: int) -> int:
    """A block size that gives an even number of blocks, so that threads end together."""
    block_count = 2 * math.ceil(count / (2 * _QUERY_ROWS))
    return max(_LEAST_QUERY_ROWS, math.ceil(count / block_count))


def _split(rotated: Floats, width: int) -> tuple[Floats, Floats]:
    """Heads, each followed by the length of its tail; and tails."""
    tails = np.ascontiguousarray(rotated[:, width:])
    heads = np.column_stack([rotated[:, :width], lengths(tails).astype(np.float32)])
    return heads, tails


def _choose_head(reference: Rows, k: int) -> tuple[Floats | None, int]:
    """The axes and width that make a trial search cheapest. They change speed, not results."""
    count, dimensions = reference.shape
    if count < max(_LEAST_ROWS_TO_ROTATE, 8 * dimensions, 8 * k) or dimensions < 64:
        return None, dimensions
    stride = max(1, count // max(_AXIS_ROWS, 4 * k))
    sample = unit(reference[::stride])
    _, eigenvectors = np.linalg.eigh((sample.T @ sample).astype(np.float64))
    axes = np.ascontiguousarray(eigenvectors[:, ::-1], np.float32)
    rotated = sample @ axes

    trials = slice(None, None, len(rotated) // _TRIAL_ROWS)
    rank = 2 + 2 * k * len(sample) // count  # of the k-th best so far, halfway through a search
    floors = np.partition(rotated[trials] @ rotated.T, -rank, axis=1)[:, [-rank]]
    costs = {dimensions: float(dimensions)}
    for eighths in range(1, 6):
        width = dimensions * eighths // 8
        heads, _ = _split(rotated, width)
        candidates = (heads[trials] @ heads.T > floors).mean()
        costs[width] = width + candidates * (_CANDIDATE_COST + _TAIL_COST * (dimensions - width))
    width = min(costs, key=costs.__getitem__)
    if width == dimensions:
        return None, dimensions
    return axes, width


@compiled(fastmath={"reassoc", "contract"})
def _merge_nearest(
    bounds: Floats,  # a row for each query of the block, and a column for each reference row
    # The block's queries
    start: int,
    query_tail_lengths: Floats,
    query_tails: Floats,
    # The whole reference, of which the block starts at `first`
    first: int,
    tail_lengths: Floats,
    tails: Floats,
    groups: Integers,
    # The results so far, for all queries
    best: Floats,
    nearest: Integers,
    first_copy: Integers,
    # Scratch space
    marks: NDArray[np.uint8],
    words: NDArray[np.uint64],  # a view of `marks`, eight at a time
    queue: NDArray[np.uint32],
) -> None:
    """Merges one block into each query's sorted list of its nearest rows."""
    last = best.shape[1] - 1
    width = bounds.shape[1]
    for row in range(len(bounds)):
        query = start + row
        floor = best[query, last]

        # Candidates are few and scattered, so they are gathered without a branch to mispredict:
        # first the words that have a mark, then the marks in those.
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
            similarity = bounds[row, column] - query_tail_lengths[row] * tail_lengths[other]
            for dimension in range(tails.shape[1]):
                similarity += query_tails[row, dimension] * tails[other, dimension]
            if similarity <= floor:
                continue
            if len(groups):
                is_copy = similarity > 1 - _SAME
                if is_copy and other < first_copy[query]:
                    first_copy[query] = other
                if is_copy or groups[other] == groups[query]:
                    continue
            place = last
            while place and best[query, place - 1] < similarity:
                best[query, place] = best[query, place - 1]
                nearest[query, place] = nearest[query, place - 1]
                place -= 1
            best[query, place] = similarity
            nearest[query, place] = other
            floor = best[query, last]
