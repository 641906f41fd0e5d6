"""For each kind of result, the values that its findings are about."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftseal.checks.definition import CheckSection
from driftseal.checks.input.policy import InputPolicy
from driftseal.checks.output.answers import answer_columns
from driftseal.checks.output.policy import OutputPolicy
from driftseal.checks.topk.policy import TopKPolicy
from driftseal.checks.topk.result import _MEANINGS
from driftseal.checks.topk.sample import SERIES, ResponseSample, topk_column
from driftseal.rows import layout
from driftseal.rows.coded import CodedRows, Texts

Column = Texts | NDArray[np.float64]


class Subject(NamedTuple):
    """One value for each row, of a feature that drifted."""

    words: str
    live: Column
    reference: Column
    input_column: str | None = None  # None for an output


class Subjects(ABC):
    """Of one check, on one segment's reference."""

    ignore_spelling = False

    def __init__(self, reference: CodedRows) -> None:
        self._reference = reference
        self._known: dict[str, dict[str, Column]] = {}

    @abstractmethod
    def read(self, rows: CodedRows, features: list[str]) -> Mapping[str, dict[str, Column]]:
        """For each of the features that the rows have, its columns by what they are called."""

    def input_column(self, feature: str) -> str | None:
        return None

    def of(self, live: CodedRows, features: list[str]) -> dict[str, list[Subject]]:
        unread = [feature for feature in features if feature not in self._known]
        if unread:
            self._known |= self.read(self._reference, unread)
        return {
            feature: [self._subject(feature, words, own) for words, own in columns.items()]
            for feature, columns in self.read(live, features).items()
            if feature in self._known
        }

    def _subject(self, feature: str, words: str, live: Column) -> Subject:
        reference = self._known[feature][words]
        if isinstance(live, Texts) and isinstance(reference, Texts):
            live = live.like(reference, self.ignore_spelling)
        return Subject(words, live, reference, self.input_column(feature))


class _Inputs(Subjects):
    def __init__(self, section: InputPolicy, reference: CodedRows) -> None:
        super().__init__(reference)
        self.ignore_spelling = bool(section.ignore_spelling)
        self._numeric = set(section.numeric_features)

    def input_column(self, feature: str) -> str:
        return layout.numeric(feature) if feature in self._numeric else layout.categorical(feature)

    def read(self, rows: CodedRows, features: list[str]) -> Mapping[str, dict[str, Column]]:
        columns: dict[str, dict[str, Column]] = {}
        for name in features:
            read = rows.numbers if name in self._numeric else rows.texts
            columns[name] = {name: read(self.input_column(name))}
        return columns


class _Outputs(Subjects):
    def __init__(self, section: OutputPolicy, reference: CodedRows) -> None:
        super().__init__(reference)
        self.ignore_spelling = bool(section.ignore_spelling)
        self._section = section

    def read(self, rows: CodedRows, features: list[str]) -> Mapping[str, dict[str, Column]]:
        columns = answer_columns(self._section, rows.table)
        return {name: {name: rows.read(columns[name])} for name in features if name in columns}


class _TokenProbabilities(Subjects):
    def __init__(self, section: TopKPolicy, reference: CodedRows) -> None:
        super().__init__(reference)
        self._section = section

    def read(self, rows: CodedRows, features: list[str]) -> Mapping[str, dict[str, Column]]:
        sample = ResponseSample.of(topk_column(rows.table), self._section)
        columns: dict[str, dict[str, Column]] = {}
        for (statistic, feature), values in zip(SERIES, sample.values, strict=True):
            if feature in features:
                words = f"A response's {statistic} {_MEANINGS[feature]}"
                columns.setdefault(feature, {})[words] = values
        return columns


def subjects_of(section: CheckSection, reference: CodedRows) -> Subjects | None:
    """None for a check that explains its own findings, or has none to explain."""
    if isinstance(section, InputPolicy):
        return _Inputs(section, reference)
    if isinstance(section, OutputPolicy):
        return _Outputs(section, reference)
    if isinstance(section, TopKPolicy):
        return _TokenProbabilities(section, reference)
    return None
