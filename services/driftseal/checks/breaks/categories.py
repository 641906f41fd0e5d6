"""The series of categorical features and labels, on the whole window."""

import numpy as np
import pyarrow as pa

from driftseal.checks.breaks.plan import CategoryPlan
from driftseal.checks.breaks.series import Series, SeriesValues, angle
from driftseal.checks.check import FeatureColumns
from driftseal.rows.vocabulary import ValueCounts


class CategorySeries:
    def __init__(self, plans: list[CategoryPlan]) -> None:
        self.plans = plans
        self._vocabularies = [plan.vocabulary() for plan in plans]
        self.series: list[Series] = []
        for plan in plans:
            self.series += [Series(plan.name, "share", plan.known[at]) for at in plan.followed]
            self.series.append(Series(plan.name, "unlisted"))
            self.series.append(Series(plan.name, "missing"))
            self.series.append(Series(plan.name, "invalid"))

    def count(self, columns: FeatureColumns, rows: int) -> list[ValueCounts]:
        """A column that is absent is missing in every row."""
        counted = []
        for plan, vocabulary in zip(self.plans, self._vocabularies, strict=True):
            column = columns.get(plan.name)
            if column is None:
                column = pa.chunked_array([pa.nulls(rows, pa.string())])
            counted.append(vocabulary.count(column))
        return counted

    def summarise(self, counted: list[ValueCounts], rows: int) -> SeriesValues:
        counts: list[int] = []
        for plan, own in zip(self.plans, counted, strict=True):
            counts += own.listed[plan.followed].tolist()
            unlisted = own.listed.item(-1) - own.missing  # the last place holds both
            counts += [unlisted, own.missing, own.invalid]
        return SeriesValues(angle(np.array(counts) / rows), np.full(len(counts), float(rows)))
