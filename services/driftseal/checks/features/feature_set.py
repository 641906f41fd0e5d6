"""A check's features together, and the base of the checks that are made of them."""

from abc import abstractmethod
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from driftseal.checks.calibration.fitting import Observation, Observer, calibrate
from driftseal.checks.calibration.limits import Limits, OrdinaryWindows, signal_key
from driftseal.checks.check import Arrays, Check, CheckSettings, FeatureColumns
from driftseal.checks.features import all_rows, slices
from driftseal.checks.features.feature import (
    DISTRIBUTION,
    RELATION,
    SLICE,
    Feature,
    FeatureStats,
    Signal,
    both_ways,
)
from driftseal.checks.features.judgement import Judgement
from driftseal.checks.features.policy import FeatureSetPolicy
from driftseal.checks.features.relations import Relations
from driftseal.checks.features.result import FeatureSetResult
from driftseal.checks.reasons import Unit, too_few
from driftseal.checks.sampled import Sampled
from driftseal.checks.statement import Statement
from driftseal.checks.window import Window
from driftseal.detectors.rank_correlation import RankSums
from driftseal.rows.coded import CodedRows
from driftseal.rows.tally import TooManyValues

S = TypeVar("S", bound=FeatureSetPolicy)
R = TypeVar("R", bound=FeatureSetResult)

_MOST_RELATED = 64
# Any other test is of a part of the distribution, so it varies when the distribution does.
_INDEPENDENT_TESTS = (DISTRIBUTION, "missing", "invalid", "unlisted")
_NEARLY_GREATEST = 0.9
_NOT_BLAMED = (-np.inf, -np.inf)


class WindowStats(NamedTuple):
    all_stats: dict[str, FeatureStats]  # of the features that the window has
    ranks: RankSums | None  # of those that are related


class FeatureSet:
    """The features of one reference, and the relations among them."""

    def __init__(
        self, features: dict[str, Feature], reference: FeatureColumns, rows: pa.Table
    ) -> None:
        """`rows` are the reference's, with the columns that it is sliced by."""
        self.features = features
        self._reference = reference
        self._rows = rows
        related = list(features)[:_MOST_RELATED]
        self._rank_rows = {name: row for row, name in enumerate(related)}
        self._relations: Relations | None = None
        self._calibrated = False
        if len(features) < 2:
            return
        first = features[related[0]]  # all have the same rows and the same further tests
        further = first.rules.further
        self._calibrated = first.rules.calibrated
        if further and first.reference_rows:
            ranks = np.zeros((len(related), first.reference_rows), np.float32)
            for name, row in self._rank_rows.items():
                features[name].rank_reference(reference[name], ranks[row])
            self._relations = Relations(related, ranks, further.minimum_correlation_change)

    def copy_choices(self, whole: "FeatureSet") -> None:
        """On a fold of the reference, watch what `whole` does, so that their measures compare."""
        for name, feature in self.features.items():
            feature.copy_choices(whole.features[name])
        if self._relations and whole._relations:
            self._relations.partners = whole._relations.partners

    def observe(self, columns: FeatureColumns, rows: CodedRows) -> Iterator[Observation]:
        """Every signal of an ordinary window."""
        all_stats, ranks = self.read(columns, rows, calibrating=True)
        for name, stats in all_stats.items():
            for test, signal in stats.signals.items():
                yield _observation(name, test, signal)
        if self._relations and ranks is not None:
            explained = [False] * len(self._rank_rows)
            for name, signal in self._relations.read(ranks, explained, calibrating=True):
                yield _observation(name, RELATION, signal)
        if rows.count >= slices.FEWEST_TO_CALIBRATE and self._scan:
            for name, signal in self._scan.read(rows, self._known(columns), calibrating=True):
                yield _observation(name, SLICE, signal)

    def judge(
        self,
        read: WindowStats,
        columns: FeatureColumns,
        rows: CodedRows,
        limits: Limits,
        alpha: float | None,
    ) -> Judgement:
        """`rows` are searched for slices, and `columns` are theirs. `alpha` is the check's."""
        all_stats, ranks = read
        judgement = Judgement(all_stats, limits, alpha)
        for name, stats in all_stats.items():
            for test, signal in stats.signals.items():
                if signal.reaches_floor:
                    judgement.weigh(name, test, signal, self.features[name].alpha(test))
        if rows.count >= slices.FEWEST_ROWS and self._scan:
            unmoved = self._known(columns, but=judgement.findings)
            for name, signal in self._scan.read(rows, unmoved, calibrating=False):
                judgement.weigh(name, SLICE, signal, self.features[name].alpha(SLICE))
        if self._relations and ranks is not None:
            # A feature that has drifted, or is absent, explains any change in its relations.
            steady = all_stats.keys() - judgement.findings.keys()
            explained = [name not in steady for name in self._rank_rows]
            for name, signal in self._relations.read(ranks, explained, calibrating=False):
                judgement.weigh(name, RELATION, signal, self.features[name].alpha(RELATION))
        return judgement

    @cached_property
    def _scan(self) -> slices.SliceScan | None:
        """Made when the first window comes that is large enough for it."""
        further = next((feature.rules.further for feature in self.features.values()), None)
        if not further or not further.minimum_slice_distance or not self._rows.num_rows:
            return None
        rows = CodedRows(self._rows)
        return slices.SliceScan(rows, self._reference, further.minimum_slice_distance)

    def _known(self, columns: FeatureColumns, but: Container[str] = ()) -> FeatureColumns:
        return {
            name: columns[name] for name in self.features if name in columns and name not in but
        }

    def read(self, columns: FeatureColumns, rows: CodedRows, calibrating: bool) -> WindowStats:
        ranks = None
        if self._relations and columns and rows.count:
            ranks = np.zeros((len(self._rank_rows), rows.count), np.float32)
        all_stats = {}
        for name, feature in self.features.items():
            if name not in columns:
                continue
            own_ranks = None
            if ranks is not None and name in self._rank_rows:
                own_ranks = ranks[self._rank_rows[name]]
            all_stats[name] = feature.read(rows.shared(columns[name]), own_ranks, calibrating)
        self._add_unexplained_levels(all_stats, calibrating)
        return WindowStats(all_stats, None if ranks is None else RankSums.of(ranks))

    def read_in_parts(self, features: all_rows.FeaturesInParts) -> WindowStats:
        """As `read`: the ranks a part at a time, then each column. Raises `TooManyValues`."""
        ranks = None
        for columns, rows in features.parts():
            own = self.read(columns, rows, calibrating=False).ranks if self._relations else None
            ranks = ranks + own if ranks and own else own
        all_stats = {
            name: feature.read(features.column(name), None, calibrating=False)
            for name, feature in self.features.items()
            if name in features.names
        }
        self._add_unexplained_levels(all_stats, calibrating=False)
        return WindowStats(all_stats, ranks)

    def _add_unexplained_levels(
        self, all_stats: dict[str, FeatureStats], calibrating: bool
    ) -> None:
        """Adds to each distribution's measures how far its mean is from what the others imply.

        A summer temperature is ordinary in itself, but not when the other features show winter.
        """
        if not self._relations or not self._calibrated:
            return
        levels = [all_stats[name].level if name in all_stats else 0 for name in self._rank_rows]
        residuals = self._relations.unexplained(levels)
        greatest = max(map(abs, residuals))
        for name, residual in zip(self._rank_rows, residuals, strict=True):
            signals = all_stats[name].signals if name in all_stats else {}
            if DISTRIBUTION not in signals:
                continue
            # One feature that moves alone also puts its partners out of line, by less.
            is_blamed = calibrating or abs(residual) > _NEARLY_GREATEST * greatest
            added = both_ways(residual) if is_blamed else _NOT_BLAMED
            signal = signals[DISTRIBUTION]
            signals[DISTRIBUTION] = signal._replace(measures=signal.measures + added)


def _observation(name: str, test: str, signal: Signal) -> Observation:
    leader = None if test in _INDEPENDENT_TESTS else signal_key(DISTRIBUTION, name)
    return Observation(signal_key(test, name), signal.p_value, signal.measures, leader)


class FeatureSetCheck(Check[S]):
    """A check made of features, calibrated where its section asks for that."""

    @staticmethod
    @abstractmethod
    def columns(section: S, rows: pa.Table) -> FeatureColumns:
        """The section's features that the rows have."""

    @staticmethod
    @abstractmethod
    def source(name: str) -> str:
        """The column of a window that this numeric feature is made from."""

    @staticmethod
    @abstractmethod
    def feature(section: S, name: str, column: pa.ChunkedArray, reference: pa.Table) -> Feature:
        """The feature for one of the reference's `columns`."""

    @classmethod
    def feature_set(cls, section: S, reference: pa.Table) -> FeatureSet:
        columns = cls.columns(section, reference)
        features = {name: cls.feature(section, name, columns[name], reference) for name in columns}
        return FeatureSet(features, columns, reference)

    @classmethod
    def prepare(cls, settings: CheckSettings[S], reference: pa.Table) -> Arrays:
        section = settings.section
        if not section.calibration:
            return {}
        whole = cls.feature_set(section, reference)

        def observer(other_folds: pa.Table) -> Observer:
            features = cls.feature_set(section, other_folds)
            features.copy_choices(whole)
            return lambda rows: features.observe(cls.columns(section, rows), CodedRows(rows))

        return calibrate(reference, section.calibration, settings.window, observer)

    def __init__(self, settings: CheckSettings[S], reference: pa.Table, prepared: Arrays) -> None:
        self._section = settings.section
        self._reference_rows = reference.num_rows
        self._features = self.feature_set(settings.section, reference)
        zone = settings.window.zone if settings.window else None
        self._ordinary = OrdinaryWindows(prepared, zone)

    def followed_columns(self, rows: pa.Table) -> FeatureColumns:
        return self.columns(self._section, rows)

    def _judge(self, window: Window, result: R, alpha: float | None) -> tuple[Judgement, R]:
        """The result that comes back says what a sample was used for, if that was not all."""
        columns = self.columns(self._section, window.rows)
        count = window.rows.num_rows
        read = self._read_all_rows(window)
        if read:
            result = result.but(sample=Sampled(rows=count, of=window.size, used_for="searches"))
            count = window.size
        else:
            read = self._features.read(columns, window.coded, calibrating=False)
        limits = self._ordinary.limits(window.rows, count)
        return self._features.judge(read, columns, window.coded, limits, alpha), result

    def _read_all_rows(self, window: Window) -> WindowStats | None:
        """None where `window.rows` are all of them, or even single columns are too large."""
        if window.all_rows and window.size <= all_rows.MOST_ROWS:
            columns = partial(self.columns, self._section)
            features = all_rows.FeaturesInParts(window.all_rows, columns, self.source)
            with suppress(TooManyValues):
                return self._features.read_in_parts(features)
        return None

    def _too_few(
        self, unit: Unit, live: int, needed_reference: int, needed_live: int
    ) -> list[Statement]:
        """Why the reference, or else the window, is too small. Empty if neither is."""
        in_reference = too_few("reference", unit, self._reference_rows, needed_reference)
        return in_reference or too_few("window", unit, live, needed_live)

    def _few_rows(self, rows: int, shortage: Sequence[Statement]) -> int | None:
        """The rows on the smaller side, if `_too_few` found a shortage."""
        return min(rows, self._reference_rows) if shortage else None
