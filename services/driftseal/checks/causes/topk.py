"""Top-k findings are explained within the binding that they were made in."""

from collections.abc import Mapping

from driftseal.checks.causes.subjects import Series, Subjects
from driftseal.checks.topk.binding import BindingAudit, labels_of
from driftseal.checks.topk.policy import TopKPolicy
from driftseal.checks.topk.sample import SERIES, ResponseSample, topk_column
from driftseal.detectors.topk import FEATURES
from driftseal.rows.coded import CodedRows
from driftseal.rows.column import Column


class TokenProbabilities(Subjects):
    """Each statistic of each response's top-k features, for one approved binding."""

    def __init__(self, section: TopKPolicy, binding: int, reference: CodedRows) -> None:
        self._section = section
        self._binding = binding
        label = labels_of(section.bindings)[binding]
        self._suffix = f" ({label})" if label else ""
        super().__init__(reference)

    def own_rows(self, rows: CodedRows) -> CodedRows:
        members = BindingAudit(self._section, topk_column(rows.table)).members(self._binding)
        return rows if members.all() else CodedRows(rows.table.filter(members))

    def covers(self, feature: str) -> bool:
        return any(feature == name + self._suffix for name in FEATURES)

    def read(self, rows: CodedRows, features: list[str]) -> Mapping[str, Series]:
        sample = ResponseSample.of(topk_column(rows.table), self._section)
        columns: dict[str, Series] = {name: {} for name in features}
        for (statistic, name), values in zip(SERIES, sample.values, strict=True):
            if name + self._suffix in columns:
                columns[name + self._suffix][statistic] = Column.of_numbers(values)
        return columns
