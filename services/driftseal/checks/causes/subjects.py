"""For each kind of result, the values that its findings are about."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

from driftseal.checks.causes.statements import Values
from driftseal.checks.input.policy import InputPolicy
from driftseal.checks.output.answers import answer_columns, watched_names
from driftseal.checks.output.policy import OutputPolicy
from driftseal.rows import layout
from driftseal.rows.coded import CodedRows
from driftseal.rows.column import Column, Texts

RowValues = Texts | Column  # the column is of numbers
Series = dict[str | None, RowValues]  # by statistic, for a feature that has several


class Subject(NamedTuple):
    """One value for each row, of a feature that drifted."""

    feature: str
    statistic: str | None
    live: RowValues
    reference: RowValues
    input_column: str | None = None  # None for an output
    focus: Values | None = None  # among which its symptom must be


class Subjects(ABC):
    """Of one check, on one segment's reference."""

    ignore_spelling = False

    def __init__(self, reference: CodedRows) -> None:
        self.reference = self.own_rows(reference)
        self._known: dict[str, Series] = {}

    @abstractmethod
    def read(self, rows: CodedRows, features: list[str]) -> Mapping[str, Series]:
        """For each of the features that the rows have, its values."""

    def own_rows(self, rows: CodedRows) -> CodedRows:
        """Those that the check compared."""
        return rows

    @abstractmethod
    def covers(self, feature: str) -> bool: ...

    def input_column(self, feature: str) -> str | None:
        return None

    def of(self, live: CodedRows, features: list[str]) -> dict[str, list[Subject]]:
        unread = [feature for feature in features if feature not in self._known]
        if unread:
            self._known |= self.read(self.reference, unread)
        return {
            feature: [self._subject(feature, statistic, own) for statistic, own in columns.items()]
            for feature, columns in self.read(live, features).items()
            if feature in self._known
        }

    def _subject(self, feature: str, statistic: str | None, live: RowValues) -> Subject:
        reference = self._known[feature][statistic]
        if isinstance(live, Texts) and isinstance(reference, Texts):
            live = live.like(reference, self.ignore_spelling)
        return Subject(feature, statistic, live, reference, self.input_column(feature))


class Inputs(Subjects):
    def __init__(self, section: InputPolicy, reference: CodedRows) -> None:
        super().__init__(reference)
        self.ignore_spelling = bool(section.ignore_spelling)
        self._numeric = set(section.numeric_features)
        self._features = {*section.numeric_features, *section.categorical_features}

    def covers(self, feature: str) -> bool:
        return feature in self._features

    def input_column(self, feature: str) -> str:
        return layout.numeric(feature) if feature in self._numeric else layout.categorical(feature)

    def read(self, rows: CodedRows, features: list[str]) -> Mapping[str, Series]:
        columns: dict[str, Series] = {}
        for name in features:
            read = rows.of_numbers if name in self._numeric else rows.texts
            columns[name] = {None: read(self.input_column(name))}
        return columns


class Outputs(Subjects):
    def __init__(self, section: OutputPolicy, reference: CodedRows) -> None:
        super().__init__(reference)
        self.ignore_spelling = bool(section.ignore_spelling)
        self._section = section

    def covers(self, feature: str) -> bool:
        return feature in watched_names(self._section)

    def read(self, rows: CodedRows, features: list[str]) -> Mapping[str, Series]:
        columns = answer_columns(self._section, rows.table)
        return {
            name: {None: _values(rows.shared(columns[name]))}
            for name in features
            if name in columns
        }


def _values(column: Column) -> RowValues:
    return column.texts if column.is_text else column
