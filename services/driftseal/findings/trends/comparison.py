"""Two spans of time, feature by feature."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from driftseal.checks.result import Chart
from driftseal.contracts.names import OTHER, REST
from driftseal.findings.trends.bins import Bins
from driftseal.findings.trends.legend import CheckedFeature, Legend
from driftseal.findings.trends.packing import Integers
from driftseal.findings.trends.trend import Trend
from driftseal.report.distribution import BarRow

_Counted = list[tuple[Bins, Integers]]

_NOTABLE_GAP = 0.02  # a change in the share of missing or invalid values


@dataclass(frozen=True)
class Difference:
    """The chart's reference is the first span."""

    subject: CheckedFeature
    moved: float  # the share of the rows that would have to move, at the least
    chart: Chart
    gap: BarRow | None
    is_estimated: bool  # since its baselines had different edges

    @property
    def unseen(self) -> float:
        """The share of either span's rows in bins that are too wide to show a change."""
        names = self.chart.get("categories")
        wide = [at for at, name in enumerate(names) if name in (OTHER, REST)] if names else [0, -1]
        sides = np.array([self.chart["reference"], self.chart["live"]])
        shares = sides / np.maximum(1, sides.sum(axis=1, keepdims=True))
        return float(shares[:, wide].min(axis=0).sum())


def differences(first: Sequence[Trend], second: Sequence[Trend]) -> list[Difference]:
    """Of the features that have rows in both, the one that moved most first."""
    before = _totals(first)
    found = []
    for subject, after in _totals(second).items():
        difference = _difference(subject, before.get(subject, []), after)
        if difference:
            found.append(difference)
    return sorted(found, key=lambda difference: -difference.moved)


def _totals(trends: Sequence[Trend]) -> dict[CheckedFeature, _Counted]:
    sums: dict[Legend, Integers] = {}
    for trend in trends:
        sums[trend.legend] = sums.get(trend.legend, 0) + trend.all_counts()
    totals: defaultdict[CheckedFeature, _Counted] = defaultdict(list)
    for legend, counts in sums.items():
        for subject, bins in legend.subjects.items():
            if bins:
                totals[subject].append((bins, counts[legend.places[subject]]))
    return totals


def _difference(subject: CheckedFeature, before: _Counted, after: _Counted) -> Difference | None:
    """In the newest bins. What an earlier policy counted as another kind is left out."""
    newest, _ = after[-1]
    sides = [
        [(bins, counts) for bins, counts in side if bool(bins.edges) == bool(newest.edges)]
        for side in (before, after)
    ]
    if not all(any(counts.any() for _, counts in side) for side in sides):
        return None
    if newest.edges:
        return _of_numbers(subject, newest, *sides)
    return _of_categories(subject, newest.categories, *sides)


def _of_categories(
    subject: CheckedFeature, newest: Sequence[str], before: _Counted, after: _Counted
) -> Difference:
    """A category that some baseline did not count by itself is among the rest."""
    shared = set(newest).intersection(*(bins.categories for bins, _ in before + after))
    names = [name for name in newest if name in shared]

    def total(side: _Counted) -> Integers:
        sums = dict.fromkeys(names, 0)
        for bins, counts in side:
            for name, count in zip(bins.categories, counts.tolist(), strict=True):
                sums[name if name in shared else REST] += count
        return np.array(list(sums.values()))

    first = total(before)
    second = total(after)
    seen = np.flatnonzero(first + second)
    chart: Chart = {
        "categories": [names[at] for at in seen],
        "reference": first[seen].tolist(),
        "live": second[seen].tolist(),
    }
    moved = np.abs(_shares(first) - _shares(second)).sum() / 2
    return Difference(subject, float(moved), chart, None, is_estimated=False)


def _of_numbers(
    subject: CheckedFeature, newest: Bins, before: _Counted, after: _Counted
) -> Difference:
    first = np.sum([_recounted(bins, counts, newest) for bins, counts in before], axis=0)
    second = np.sum([_recounted(bins, counts, newest) for bins, counts in after], axis=0)
    chart: Chart = {
        "edges": list(newest.edges),
        "reference": first[:-1].tolist(),
        "live": second[:-1].tolist(),
    }
    gap = BarRow("(missing)", float(_shares(first)[-1]), float(_shares(second)[-1]))
    gap_change = abs(gap.after - gap.before)
    moved = gap_change
    if first[:-1].any() and second[:-1].any():
        distances = np.cumsum(_shares(first[:-1]) - _shares(second[:-1]))
        moved = max(moved, float(np.abs(distances).max()))
    is_estimated = any(bins.edges != newest.edges for bins, _ in before + after)
    return Difference(
        subject, moved, chart, gap if gap_change >= _NOTABLE_GAP else None, is_estimated
    )


def _recounted(bins: Bins, counts: Integers, newest: Bins) -> Integers:
    """Under other edges, as if values lay evenly in each bin, or just beyond the outer ones."""
    if bins.edges == newest.edges:
        return counts
    usable = counts[:-1].sum()
    known = np.cumsum(counts)[: len(bins.cuts)]
    below = np.interp(newest.cuts, bins.cuts, known, left=0, right=usable)
    return np.append(np.diff(below.round().astype(np.int64), prepend=0, append=usable), counts[-1])


def _shares(counts: Integers) -> NDArray[np.float64]:
    shares: NDArray[np.float64] = counts / counts.sum()
    return shares
