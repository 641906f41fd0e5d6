"""One feature's counts, and the monitor's traffic and labels, cell by cell."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from driftseal.findings.trends.bins import Bins
from driftseal.findings.trends.legend import CheckedFeature
from driftseal.findings.trends.packing import Integers
from driftseal.findings.trends.trend import Trend
from driftseal.report.axis import Axis
from driftseal.report.course import BaselinePeriod
from driftseal.report.lanes import CellTraffic


def course_of(trends: Sequence[Trend], axis: Axis, subject: CheckedFeature) -> list[BaselinePeriod]:
    """A stretch for each baseline, the newest last. A cell with two belongs to the newer."""
    counts: dict[Bins, Integers] = {}
    owners = np.full(axis.cells, -1)
    numbers: dict[Bins, int] = {}
    for trend in trends:
        bins = trend.legend.subjects.get(subject)
        if bins is None:
            continue
        if bins not in counts:
            counts[bins] = np.zeros((axis.cells, len(bins.baseline)), np.int64)
            numbers[bins] = len(numbers)
        cells = axis.cells_of(trend.since, trend.until)
        counts[bins][cells] += trend.counts_of(subject)
        owners[cells] = numbers[bins]
    stretches = []
    for bins, own in counts.items():
        own[owners != numbers[bins]] = 0
        if own.any():
            stretches.append(
                BaselinePeriod(bins.edges, bins.categories, np.array(bins.baseline), own)
            )
    return stretches


def traffic_of(trends: Sequence[Trend], axis: Axis) -> CellTraffic:
    sums = np.zeros((axis.cells, 4), np.int64)
    for trend in trends:
        own = trend.windows, trend.gaps, trend.stored, trend.missed
        sums[axis.cells_of(trend.since, trend.until)] += own
    return CellTraffic(*sums.T)


def labels_of(
    trends: Sequence[Trend], axis: Axis, names_of: Callable[[Trend], Iterable[str]]
) -> list[list[str]]:
    """For each cell, the names that its trends have, in the order in which they came."""
    labels: list[dict[str, None]] = [{} for _ in range(axis.cells)]
    for trend in trends:
        names = dict.fromkeys(names_of(trend))
        for label in labels[axis.cells_of(trend.since, trend.until)]:
            label.update(names)
    return [list(label) for label in labels]
