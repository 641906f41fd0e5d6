"""Which copies of a repeated vector count as draws from the traffic.

A vector repeats for one of three reasons. A common one is drawn again and again, on both sides, so
every copy counts. A burst, such as a retried prompt, is one draw, and a test that took it for many
would alarm too often. A flood is a burst far larger than any in the reference, and must show.

One rule serves all three. Where one side has more copies than the other side predicts, the surplus
is left out, up to an allowance that the reference's own bursts set.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from driftseal.detectors.near_copies import group_near_copies
from driftseal.detectors.samples import Doubles, Floats, Indices, Mask, Rows
from driftseal.detectors.views import Stack

_LEAST_ALLOWANCE = 2  # anyone may retry twice, whether or not the reference shows it
_ALLOWED_BURSTS = 3  # the allowance, in multiples of the reference's largest burst
_MOST_BURST_SHARE = 0.2  # of the reference's rows
_MOST_BURST_WINDOWS = 2  # of the reference's windows
# Without windows to show that it was brief, a larger group with no other like it is no burst.
_MOST_LONE_SHARE = 0.02  # of the reference's rows
_MOST_LONE_COPIES = 20  # in however small a reference
_FIXED_SET_SHARE = 0.9  # of a window's rows; if so many are common vectors, none is a burst
_SIMILAR_SIZE = 2  # groups within this factor in size are about as likely to miss a window
_ABSENCE_ALPHA = 0.01


class CountedRows(NamedTuple):
    """The rows of each side that tests should see."""

    reference: Mask
    live: Mask
    reference_copies: Indices
    """For each vector that the reference repeats, its counted rows there."""
    live_copies: Indices
    """Its rows in the window."""


class _RepeatedGroups(NamedTuple):
    """The reference's groups of several rows. Each field has one entry for each group."""

    numbers: Indices
    examples: Floats
    copies: Indices
    may_be_burst: Mask


class _PooledGroups(NamedTuple):
    """The groups of a window's rows and the reference's repeated vectors, taken together."""

    of_live_rows: Indices
    """The group of each row of the window."""
    of_repeated: Indices
    """The group that each of the reference's repeated groups falls in."""
    live_copies: Indices
    """For each group, its rows in the window."""
    reference_copies: Doubles
    """For each group, its rows in the reference, or 0 if it is not repeated there."""


class Repeats:
    """The groups of near copies in a reference. All rows must come in random order."""

    def __init__(self, reference: Rows, windows: NDArray[np.int64], fewest_distinct: int) -> None:
        """`windows` numbers each row's window.

        With fewer than `fewest_distinct` groups, all are taken for common, and every row counts.
        """
        groups = group_near_copies(reference)
        self._is_small_set = groups.max(initial=-1) + 1 < min(fewest_distinct, len(groups))
        if self._is_small_set:
            groups = np.arange(len(groups))
        self._groups = groups
        self._most_lone_copies = len(groups)
        if len(np.unique(windows)) <= _MOST_BURST_WINDOWS:
            self._most_lone_copies = max(_MOST_LONE_COPIES, int(_MOST_LONE_SHARE * len(groups)))

        self.ranks: Indices = _ranks_in_groups(groups)
        """Each row's number within its group, from 0."""
        self.distinct: Mask = self.ranks == 0
        """One row of each group."""
        self.copies: Indices = np.bincount(groups)[groups]
        """The size of each row's group."""

        examples = np.flatnonzero(self.distinct & (self.copies > 1))
        numbers = groups[examples]
        copies = self.copies[examples]
        is_brief = _windows_spanned(groups, windows)[numbers] <= _MOST_BURST_WINDOWS
        is_minor = copies <= _MOST_BURST_SHARE * len(groups)
        self._repeated = _RepeatedGroups(numbers, reference[examples], copies, is_brief & is_minor)

    def originals(self) -> Indices:
        """For each row, the position of the `distinct` row of its group."""
        positions = np.flatnonzero(self.distinct)
        by_group = positions[np.argsort(self._groups[positions])]
        return by_group[self._groups]

    def counted(self, live: Rows) -> CountedRows:
        """The rows to compare, for this window. It must not be empty."""
        if self._is_small_set:
            none = np.empty(0, np.intp)
            return CountedRows(self.distinct, np.ones(len(live), np.bool_), none, none)
        pooled = self._pool(live)
        allowances = self._allowances(pooled)
        live_per_reference = len(live) / len(self._groups)

        live_limits = _without_surplus(
            pooled.live_copies,
            expected=pooled.reference_copies * live_per_reference,
            allowances=allowances,
        )
        reference_limits = np.ones(len(self._groups))  # by group number
        reference_limits[self._repeated.numbers] = _without_surplus(
            self._repeated.copies,
            expected=pooled.live_copies[pooled.of_repeated] / live_per_reference,
            allowances=allowances[pooled.of_repeated],
        )
        is_counted = self.ranks < reference_limits[self._groups]
        return CountedRows(
            reference=is_counted,
            live=_ranks_in_groups(pooled.of_live_rows) < live_limits[pooled.of_live_rows],
            reference_copies=np.bincount(self._groups[is_counted])[self._repeated.numbers],
            live_copies=pooled.live_copies[pooled.of_repeated],
        )

    def _pool(self, live: Rows) -> _PooledGroups:
        groups = group_near_copies(Stack(live, self._repeated.examples))
        count = groups.max() + 1
        of_live_rows = groups[: len(live)]
        of_repeated = groups[len(live) :]
        reference_copies = np.bincount(of_repeated, self._repeated.copies, minlength=count)
        return _PooledGroups(
            of_live_rows,
            of_repeated,
            live_copies=np.bincount(of_live_rows, minlength=count),
            reference_copies=reference_copies.astype(np.float64),
        )

    def _allowances(self, pooled: _PooledGroups) -> Indices:
        """For each pooled group, how many surplus copies pass for a burst."""
        allowance = self._burst_allowance(pooled)
        # A surplus of a common vector may be drift. It passes for a burst only up to the size of
        # the bursts that this window has of other vectors.
        is_new = pooled.reference_copies == 0
        most_retries = pooled.live_copies[is_new].max(initial=1) - 1
        is_common = ~is_new & (pooled.live_copies > 0)
        return np.where(is_common, min(allowance, most_retries), allowance)

    def _burst_allowance(self, pooled: _PooledGroups) -> int:
        """How many copies a burst may add, going by the reference's largest burst.

        A burst does not come again, so it is a repeated group that the window lacks. But a window
        also lacks some common vectors by chance, so groups of similar size are judged together.
        """
        copies = self._repeated.copies
        live_copies = pooled.live_copies[pooled.of_repeated]
        live_rows = len(pooled.of_live_rows)
        if live_copies.sum() >= _FIXED_SET_SHARE * live_rows:
            return 0
        is_absent = live_copies == 0
        reference_share = len(self._groups) / (len(self._groups) + live_rows)
        burst_sizes = np.unique(copies[is_absent & self._repeated.may_be_burst]).tolist()
        for size in reversed(burst_sizes):
            is_lone = np.count_nonzero(is_absent & (_ALLOWED_BURSTS * copies >= size)) == 1
            if is_lone and size > self._most_lone_copies:
                continue
            is_similar = (size / _SIMILAR_SIZE <= copies) & (copies <= size * _SIMILAR_SIZE)
            if _are_bursts(copies[is_similar], is_absent[is_similar], reference_share):
                return int(_ALLOWED_BURSTS * size)
        return _LEAST_ALLOWANCE


def _are_bursts(copies: Indices, is_absent: Mask, reference_share: float) -> bool:
    """Whether the window lacks too many of these reference groups for them all to be common."""
    if is_absent.all():
        return True
    # A common vector is absent if every copy after its first fell to the reference.
    absence_rate = (reference_share ** (copies - 1)).mean()
    p_value = bdtrc(is_absent.sum() - 1, len(copies), absence_rate)
    return bool(p_value < _ABSENCE_ALPHA)


def _without_surplus(copies: Indices, expected: Doubles, allowances: Indices) -> Doubles:
    """The most rows of each group that count: at least one."""
    limits: Doubles = np.maximum(copies - allowances, np.maximum(expected, 1))
    return limits


def _ranks_in_groups(groups: Indices) -> Indices:
    """Numbers each group's rows from 0, at random, so that those kept stay in random order."""
    sizes = np.bincount(groups)
    ranks = np.zeros(len(groups), np.intp)
    if sizes.max(initial=0) > 1:
        order = np.lexsort((np.random.PCG64(0).random_raw(len(groups)), groups))
        starts = np.cumsum(sizes) - sizes
        ranks[order] = np.arange(len(groups)) - starts[groups[order]]
    return ranks


def _windows_spanned(groups: Indices, windows: NDArray[np.int64]) -> Indices:
    """For each group, the number of windows that have a row of it."""
    order = np.lexsort((windows, groups))
    new_group = np.diff(groups[order], prepend=-1) != 0
    new_window = np.diff(windows[order], prepend=-1) != 0
    return np.bincount(groups[order][new_group | new_window])
