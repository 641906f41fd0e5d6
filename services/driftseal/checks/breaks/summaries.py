"""All of a monitor's series, and what is fixed about each of them."""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from driftseal.checks.breaks.categories import CategorySeries
from driftseal.checks.breaks.numbers import NumberSeries, Scaled
from driftseal.checks.breaks.plan import Plan
from driftseal.checks.breaks.series import (
    WHOLE,
    Counts,
    Mask,
    Series,
    SeriesValues,
    Statistic,
    joined,
)
from driftseal.checks.breaks.slices import Moments, SliceSeries
from driftseal.checks.check import FeatureColumns
from driftseal.contracts.names import VOLUME
from driftseal.rows import layout
from driftseal.rows.vocabulary import ValueCounts

FEW_ROWS = 10  # added to a window's size, so that 1 row against 3 is no fall by two thirds
_MOVE_JOINTLY = ("low", "middle", "high", "size", "spread", "mean")


@dataclass(frozen=True)
class Reading:
    """One window's rows, in the forms that its series were made from."""

    numbers: Scaled
    categories: list[ValueCounts]
    members: list[Counts]  # of each slice
    moments: Moments | None
    summary: SeriesValues


class Summaries:
    """The first series is the volume. Then come numbers, categories and slices."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.numbers = NumberSeries(plan.numbers)
        self.categories = CategorySeries(plan.categories)
        self.slices = SliceSeries(plan, self.numbers)
        features = [each.name for each in plan.numbers] + [each.name for each in plan.categories]
        volume = f"{VOLUME} of rows" if VOLUME in features else VOLUME
        self.series = [
            Series(volume, "rows"),
            *self.numbers.series,
            *self.categories.series,
            *self.slices.series,
        ]
        self.feature_numbers = {name: at for at, name in enumerate(features)}
        self.features = np.array(
            [self.feature_numbers.get(each.feature, -1) for each in self.series]
        )
        """Each series' feature, as a number. The volume has the last."""
        self.features[0] = len(features)
        self.in_slice = np.array([each.slice != WHOLE for each in self.series])
        self._statistics = np.array([each.statistic for each in self.series])

    def of_statistics(self, *statistics: Statistic) -> Mask:
        return np.isin(self._statistics, statistics)

    def correlations(self) -> tuple[Counts, Counts]:
        """The places of the correlations among the series, and the number of each one's partner."""
        places = np.flatnonzero(self.of_statistics("correlation"))
        partners = [each.partner or 0 for each in self.plan.numbers]
        return places, np.array(partners, np.int64)

    def of_whole_features(self, marked: Mask) -> Mask:
        """Every series of each feature that has a marked one."""
        is_marked = np.zeros(len(self.feature_numbers) + 1, np.bool_)
        is_marked[self.features[marked]] = True
        of_features: Mask = is_marked[self.features]
        return of_features

    def paired_series(self) -> Counts:
        """Two rows of places: series of levels and spreads, and the same of each one's partner."""
        numbers = self.plan.numbers
        partners = {
            each.name: numbers[each.partner].name for each in numbers if each.partner is not None
        }
        places = {series: at for at, series in enumerate(self.series)}
        pairs = [
            (at, places[series._replace(feature=partners[series.feature])])
            for series, at in places.items()
            if series.statistic in _MOVE_JOINTLY and series.feature in partners
        ]
        return np.array(pairs, np.int64).reshape(-1, 2).T

    def read(self, table: pa.Table, columns: FeatureColumns, sent: int) -> Reading:
        """`columns` are the table's. `sent` is the volume, which pooled rows do not add to."""
        rows = table.num_rows
        times = None
        if layout.EVENT_TIME in table.schema.names and not table[layout.EVENT_TIME].null_count:
            times = layout.event_times(table)
        numbers = self.numbers.scale(columns, rows)
        categories = self.categories.count(columns, rows)
        parts = [
            _volume(sent),
            self.numbers.summarise(numbers, times),
            self.categories.summarise(categories, rows),
        ]
        members: list[Counts] = []
        moments = None
        if self.plan.slices:
            members = self.slices.members(categories)
            moments = self.slices.moments(numbers, members)
            parts.append(self.slices.summarise(moments))
        return Reading(numbers, categories, members, moments, joined(parts))

    def volume_alone(self, sent: int) -> SeriesValues:
        """For a window with too few rows to summarise."""
        others = len(self.series) - 1
        return joined([_volume(sent), SeriesValues(np.full(others, np.nan), np.zeros(others))])


def _volume(sent: int) -> SeriesValues:
    """Silence has no value here. The schedule judges that."""
    value = math.log(sent + FEW_ROWS) if sent else math.nan
    return SeriesValues(np.array([value]), np.array([float(sent + FEW_ROWS)]))
