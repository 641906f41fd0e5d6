"""A check's features together, and the verdict on each.

A signal is a finding when its effect reaches its floor, chance does not explain it, and ordinary windows lack it.
"""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.checks.calibration.fitting import Observation, Observer, calibrate
from driftseal.checks.calibration.limits import Limits, Ordinary
from driftseal.checks.check import Arrays, Check, CheckSettings
from driftseal.checks.features.feature import DISTRIBUTION, Feature, FeatureStats, Signal, both_ways
from driftseal.checks.features.policy import FeatureSetPolicy
from driftseal.checks.features.relations import Relations
from driftseal.checks.features.result import FeatureSetResult
from driftseal.checks.reasons import Unit, too_few
from driftseal.checks.result import FeatureFigures
from driftseal.checks.statement import Statement

_MOST_RELATED = 64
_ON_THEIR_OWN = (
    DISTRIBUTION,
    "missing",
    "invalid",
    "unlisted",
)  # any other test is of a part of the distribution
Columns = Mapping[str, pa.ChunkedArray]
S = TypeVar("S", bound=FeatureSetPolicy)
R = TypeVar("R", bound=FeatureSetResult)


class FeatureSet:
    def __init__(self, features: dict[str, Feature], reference: Columns) -> None:
        self.features, self._relations = features, None
        self._related = dict(zip(features, range(_MOST_RELATED), strict=False))
        first = next(iter(features.values()), None)
        self._calibrated = bool(first and first.rules.calibrated)
        if (
            first
            and (further := first.rules.further)
            and len(features) > 1
            and first.reference_rows
        ):
            ranks = np.zeros((len(self._related), first.reference_rows), np.float32)
            for name, at in self._related.items():
                features[name].rank_reference(reference[name], ranks[at])
            related = {name: features[name] for name in self._related}
            self._relations = Relations(related, ranks, further.minimum_correlation_change)

    def follow_as(self, whole: "FeatureSet") -> None:
        for name, feature in self.features.items():
            feature.follow_as(whole.features[name])
        if self._relations and whole._relations:
            self._relations.partners = whole._relations.partners

    def observe(self, columns: Columns) -> Iterator[Observation]:
        """Every signal of an ordinary window."""
        all_stats, ranks = self._read(columns, calibrating=True)
        signals = [(name, signal) for name, stats in all_stats.items() for signal in stats.signals]
        if self._relations and ranks is not None:
            signals += self._relations.read(ranks, [False] * len(ranks), every=True)
        for name, signal in signals:
            leader = None if signal.test in _ON_THEIR_OWN else f"{DISTRIBUTION}/{name}"
            yield Observation(f"{signal.test}/{name}", signal.p_value, signal.measures, leader)

    def judge(self, columns: Columns, limits: Limits, alpha: float | None) -> "Judgement":
        """`alpha` is that of the whole check."""
        all_stats, ranks = self._read(columns, calibrating=False)
        judgement = Judgement(all_stats, limits, alpha)
        for name, stats in all_stats.items():
            for signal in stats.signals:
                judgement.weigh(name, signal)
        if self._relations and ranks is not None:
            explained = [
                name in judgement.findings or name not in all_stats for name in self._related
            ]
            for name, signal in self._relations.read(ranks, explained, every=False):
                judgement.weigh(name, signal)
        return judgement

    def _read(
        self, columns: Columns, calibrating: bool
    ) -> tuple[dict[str, FeatureStats], NDArray[np.float32] | None]:
        rows = len(next(iter(columns.values()), ()))
        ranks = (
            np.zeros((len(self._related), rows), np.float32) if self._relations and rows else None
        )
        all_stats = {}
        for name, feature in self.features.items():
            if name in columns:
                into = (
                    ranks[self._related[name]]
                    if ranks is not None and name in self._related
                    else None
                )
                all_stats[name] = feature.read(columns[name], into, calibrating)
        if self._relations and self._calibrated:
            self._add_unexplained_levels(self._relations, all_stats, calibrating)
        return all_stats, ranks

    def _add_unexplained_levels(
        self, relations: Relations, all_stats: dict[str, FeatureStats], every: bool
    ) -> None:
        """A level that is ordinary in some season is strange when the other features show another season."""
        levels = relations.unexplained(
            [all_stats[name].level if name in all_stats else 0 for name in self._related]
        )
        greatest = max(map(abs, levels))
        for name, level in zip(self._related, levels, strict=True):
            signals = all_stats[name].signals if name in all_stats else []
            if signals and signals[-1].test == DISTRIBUTION:
                # One feature that moves alone also puts its partners out of line, by less.
                blamed = (
                    both_ways(level) if every or abs(level) > 0.9 * greatest else (-np.inf, -np.inf)
                )
                signals[-1] = signals[-1]._replace(measures=signals[-1].measures + blamed)


@dataclass
class Judgement:
    all_stats: dict[str, FeatureStats]
    limits: Limits
    alpha: float | None

    def __post_init__(self) -> None:
        self.findings: dict[str, list[Signal]] = {}
        self._ordinary: set[str] = (
            set()
        )  # features that differ from the reference, but no more than its windows do
        self._least = 1.0

    def weigh(self, name: str, signal: Signal) -> None:
        if not signal.large:
            return
        p_value = max(signal.p_value, self.limits.p_value(f"{signal.test}/{name}", signal.measures))
        if signal.alpha is None or p_value < signal.alpha:
            self.findings.setdefault(name, []).append(signal)
        elif signal.p_value < signal.alpha:
            self._ordinary.add(name)
        if self.alpha:
            self._least = min(
                self._least, p_value * self.alpha / signal.alpha if signal.alpha else 0.0
            )

    def figures(self, name: str) -> FeatureFigures:
        figures: FeatureFigures = {"feature": name, "finding": name in self.findings}
        figures.update(self.all_stats[name].figures)
        if name in self.findings:
            figures["failed_tests"] = [signal.test for signal in self.findings[name]]
        elif name in self._ordinary:
            figures["within_ordinary"] = True
        return figures

    def added_to(self, result: R) -> R:
        """A copy of the result with each feature's figures, effect, chart and explanation."""
        effects = {name: round(self._effect(name), 6) for name in self.all_stats}
        result = result.but(
            feature_results=[self.figures(name) for name in self.all_stats],
            effect=max((effects[name] for name in self.findings or effects), default=0.0),
            effects=effects,
            explanations=dict(self._explanations()),
            charts={name: stats.chart for name, stats in self.all_stats.items() if stats.chart},
        )
        if self.alpha:
            alpha = float(f"{self.alpha:.6g}")
            result = result.but(alpha=alpha, corrected_p_value=round(self._least, 8))
        if self.limits.about:
            result = result.but(calibration=self.limits.about)
        return result

    def _effect(self, name: str) -> float:
        """For a drifted feature only its findings count, so ordinary variation adds no severity."""
        if name in self.findings:
            return max(signal.effect for signal in self.findings[name])
        return self.all_stats[name].effect

    def _explanations(self) -> Iterator[tuple[str, Statement]]:
        for name, signals in self.findings.items():
            explainers = [signal.explain for signal in signals if signal.explain]
            if explainers:
                yield name, explainers[0]()


class FeatureSetCheck(Check[S]):
    """A check made of features, calibrated where its section asks for that."""

    @staticmethod
    @abstractmethod
    def columns(section: S, rows: pa.Table) -> Columns:
        """The section's features that the rows have."""

    @staticmethod
    @abstractmethod
    def feature(section: S, name: str, reference: pa.ChunkedArray) -> Feature: ...

    @classmethod
    def feature_set(cls, section: S, reference: pa.Table) -> FeatureSet:
        columns = cls.columns(section, reference)
        features = {name: cls.feature(section, name, column) for name, column in columns.items()}
        return FeatureSet(features, columns)

    @classmethod
    def prepare(cls, settings: CheckSettings[S], reference: pa.Table) -> Arrays:
        section = settings.section
        if not section.calibration:
            return {}
        whole = cls.feature_set(section, reference)

        def observer(rest: pa.Table) -> Observer:
            features = cls.feature_set(section, rest)
            features.follow_as(whole)
            return lambda rows: features.observe(cls.columns(section, rows))

        return calibrate(reference, section.calibration, settings.window, observer)

    def __init__(self, settings: CheckSettings[S], reference: pa.Table, prepared: Arrays) -> None:
        self._section = settings.section
        self._reference_rows = reference.num_rows
        self._features = self.feature_set(settings.section, reference)
        self._ordinary = Ordinary(prepared, settings.window.zone if settings.window else None)

    def _judge(self, rows: pa.Table, alpha: float | None) -> Judgement:
        columns = self.columns(self._section, rows)
        return self._features.judge(columns, self._ordinary.limits(rows), alpha)

    def _too_few(
        self, unit: Unit, live: int, needed_reference: int, needed_live: int
    ) -> list[Statement]:
        in_reference = too_few("reference", unit, self._reference_rows, needed_reference)
        return in_reference or too_few("window", unit, live, needed_live)
