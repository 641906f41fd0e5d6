"""The series of categorical features and labels, on the whole window."""

import numpy as np

from driftseal.checks.breaks.plan import CategoryPlan
from driftseal.checks.breaks.series import Series, SeriesValues, angle
from driftseal.rows.column import Column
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

    def count(self, columns: list[Column]) -> list[ValueCounts]:
        pairs = zip(self._vocabularies, columns, strict=True)
        return [vocabulary.count_distinct(column.distinct) for vocabulary, column in pairs]

    def summarise(self, counted: list[ValueCounts], rows: int) -> SeriesValues:
        counts: list[int] = []
        for plan, own in zip(self.plans, counted, strict=True):
            counts += own.listed[plan.followed].tolist()
            unlisted = own.listed.item(-1) - own.missing  # the last place holds both
            counts += [unlisted, own.missing, own.invalid]
        return SeriesValues(angle(np.array(counts) / rows), np.full(len(counts), float(rows)))
