"""All of a monitor's series, and what is fixed about each of them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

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
from driftseal.checks.common_slices import SliceMembers
from driftseal.contracts.names import VOLUME
from driftseal.rows import layout
from driftseal.rows.coded import CodedRows
from driftseal.rows.column import Column, Places
from driftseal.rows.sampling import hash_order, thinned
from driftseal.rows.vocabulary import ValueCounts

FEW_ROWS = 10  # added to a window's size, so that 1 row against 3 is no fall by two thirds
_MOVE_JOINTLY = ("low", "middle", "high", "size", "spread", "mean")


class SampledSlices(NamedTuple):
    sample: Scaled
    members: Mask  # by slice and sampled row
    moments: Moments


@dataclass(frozen=True)
class Reading:
    """One window's rows, in the forms that its series were made from."""

    rows: CodedRows
    numbers: list[Column]
    categories: list[ValueCounts]
    slices: SampledSlices | None
    summary: SeriesValues


class Summaries:
    """The first series is the volume. Then come numbers, categories and slices."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.numbers = NumberSeries(plan.numbers)
        self.categories = CategorySeries(plan.categories)
        self.slices = SliceSeries(plan, self.numbers)
        self.is_sampled = bool(plan.slices) or self.numbers.has_partners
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

    def read(
        self, rows: CodedRows, columns: FeatureColumns, sent: int, most_sampled: int = 0
    ) -> Reading:
        """`columns` are of the rows. `sent` is the volume, which pooled rows do not add to.

        `most_sampled` takes the place of the plan's limit.
        """
        numbers, texts = self._followed(rows, columns)
        categories = self.categories.count(texts)
        sample = None
        slices = None
        if self.is_sampled:
            places = _sample([*numbers, *texts], most_sampled or self.plan.sampled_rows)
            sample = self.numbers.scale(numbers, places)
            if self.plan.slices:
                members = self.slices.members(rows, places)
                slices = SampledSlices(sample, members, self.slices.moments(sample, members))

        parts = [_volume(sent)]
        if numbers:
            parts.append(self.numbers.summarise(numbers, sample, _times(rows.table)))
        parts.append(self.categories.summarise(categories, rows.count))
        if slices:
            parts.append(self.slices.summarise(slices.moments))
        return Reading(rows, numbers, categories, slices, joined(parts))

    def rows_of_slice(self, reading: Reading, number: int) -> Places:
        """All that the window has, where the series rest on a sample."""
        [members] = SliceMembers([self.plan.slices[number]]).of(reading.rows, slice(None))
        return np.flatnonzero(members)

    def _followed(
        self, rows: CodedRows, columns: FeatureColumns
    ) -> tuple[list[Column], list[Column]]:
        """The plan's numbers and categories. A column that is absent is missing in every row."""

        def column(name: str, missing: Callable[[int], Column]) -> Column:
            return rows.shared(columns[name]) if name in columns else missing(rows.count)

        numbers = [column(each.name, Column.of_missing_numbers) for each in self.plan.numbers]
        texts = [column(each.name, Column.of_missing_texts) for each in self.plan.categories]
        return numbers, texts

    def volume_alone(self, sent: int) -> SeriesValues:
        """For a window with too few rows to summarise."""
        others = len(self.series) - 1
        return joined([_volume(sent), SeriesValues(np.full(others, np.nan), np.zeros(others))])


def _sample(columns: list[Column], most: int) -> Places | slice:
    rows = len(columns[0])
    return thinned(hash_order(columns, rows), most) if rows > most else slice(None)


def _times(rows: pa.Table) -> Counts | None:
    if layout.EVENT_TIME not in rows.schema.names or rows[layout.EVENT_TIME].null_count:
        return None
    return layout.event_times(rows)


def _volume(sent: int) -> SeriesValues:
    """Silence has no value here. The schedule judges that."""
    value = math.log(sent + FEW_ROWS) if sent else math.nan
    return SeriesValues(np.array([value]), np.array([float(sent + FEW_ROWS)]))
