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

from driftseal.detectors.near_copies import COMPARED_COLUMNS, group_near_copies
from driftseal.detectors.samples import Indices, Mask

_LEAST_ALLOWANCE = 2  # anyone may retry twice, whether or not the reference shows it
_ALLOWED_BURSTS = 3  # the allowance, in multiples of the reference's largest burst
_MOST_BURST_SHARE = 0.2  # of the reference's rows
_MOST_BURST_WINDOWS = 2  # of the reference's windows
_NEARLY_ALL = 0.9
_ABSENCE_ALPHA = 0.01


class CountedRows(NamedTuple):
    """The rows of each side that tests should see."""

    reference: Mask
    live: Mask


class Repeats:
    """The groups of near copies in a reference. All rows must come in random order."""

    def __init__(
        self, reference: NDArray[np.float32], windows: NDArray[np.int64], fewest_distinct: int
    ) -> None:
        """`windows` numbers each row's window.

        With fewer than `fewest_distinct` groups, all are taken for common, and every row counts.
        """
        groups = group_near_copies(reference)
        self._is_small_set = groups.max(initial=-1) + 1 < min(fewest_distinct, len(groups))
        if self._is_small_set:
            groups = np.arange(len(groups))
        self._groups = groups
        self._sizes = np.bincount(groups)
        self._ranks = _ranks_in_groups(groups)

        self.distinct: Mask = self._ranks == 0
        """One row of each group."""
        self.copies: Indices = self._sizes[groups]
        """The size of each row's group."""

        examples = np.flatnonzero(self.distinct & (self.copies > 1))
        self._examples = reference[examples, :COMPARED_COLUMNS]
        self._repeated = groups[examples]  # the numbers of the groups with several rows
        is_brief = _windows_spanned(groups, windows)[self._repeated] <= _MOST_BURST_WINDOWS
        is_minor = self.copies[examples] <= _MOST_BURST_SHARE * len(groups)
        self._may_be_burst = is_brief & is_minor

    def counted(self, live: NDArray[np.float32]) -> CountedRows:
        """The rows to compare, for this window. It must not be empty."""
        if self._is_small_set:
            return CountedRows(self.distinct, np.ones(len(live), np.bool_))
        pooled = group_near_copies(np.concatenate([live[:, :COMPARED_COLUMNS], self._examples]))
        live_groups = pooled[: len(live)]
        matches = pooled[len(live) :]  # of the reference's repeated groups
        live_sizes = np.bincount(live_groups, minlength=pooled.max() + 1)
        sizes = self._sizes[self._repeated]
        allowance = self._allowance(sizes, live_sizes[matches], len(live))
        live_per_reference = len(live) / len(self._groups)
        expected_live = np.bincount(matches, sizes, len(live_sizes)) * live_per_reference
        expected_reference = live_sizes[matches] / live_per_reference

        # A surplus of a common vector may be drift. It passes for a burst only up to the size of
        # the bursts that this window has of other vectors.
        is_common = expected_live > 0
        common_allowance = min(allowance, live_sizes[~is_common].max(initial=1) - 1)
        allowances = np.where(is_common & (live_sizes > 0), common_allowance, allowance)

        live_limits = _without_surplus(live_sizes, expected_live, allowances)
        reference_limits = np.ones(len(self._sizes))
        reference_limits[self._repeated] = _without_surplus(
            sizes, expected_reference, allowances[matches]
        )
        return CountedRows(
            reference=self._ranks < reference_limits[self._groups],
            live=_ranks_in_groups(live_groups) < live_limits[live_groups],
        )

    def _allowance(self, sizes: Indices, live_sizes: Indices, live_rows: int) -> int:
        """How many copies a burst may add. The sizes are of the reference's repeated groups."""
        if live_sizes.sum() >= _NEARLY_ALL * live_rows:  # the traffic draws from a fixed set
            return 0
        is_absent = live_sizes == 0
        reference_share = len(self._groups) / (len(self._groups) + live_rows)
        for size in np.unique(sizes[is_absent & self._may_be_burst])[::-1].tolist():
            is_peer = (size <= 2 * sizes) & (sizes <= 2 * size)
            if _are_bursts(sizes[is_peer], is_absent[is_peer], reference_share):
                return int(_ALLOWED_BURSTS * size)
        return _LEAST_ALLOWANCE


def _are_bursts(sizes: Indices, is_absent: Mask, reference_share: float) -> bool:
    """Whether the window lacks too many of these reference groups for them all to be common."""
    if is_absent.all():
        return True
    # A common vector is absent if every copy after its first fell to the reference.
    absence_rate = (reference_share ** (sizes - 1)).mean()
    p_value = bdtrc(is_absent.sum() - 1, len(sizes), absence_rate)
    return bool(p_value < _ABSENCE_ALPHA)


def _without_surplus(
    sizes: Indices, expected: NDArray[np.floating], allowances: Indices
) -> NDArray[np.float64]:
    """The most rows of each group that count: at least one."""
    limits: NDArray[np.float64] = np.maximum(sizes - allowances, np.maximum(expected, 1))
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
