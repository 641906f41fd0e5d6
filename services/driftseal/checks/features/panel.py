"""A check's features together, and the verdict on each.

A signal is a finding when its effect reaches its floor, chance does not explain it, and ordinary windows lack it.
"""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.checks.calibration import Limits, Observation, Observer, Ordinary, calibrate
from driftseal.checks.check import Arrays, Check
from driftseal.checks.features.feature import DISTRIBUTION, Feature, Reading, Signal, both_ways
from driftseal.checks.features.relations import Relations
from driftseal.contracts.policy import Policy
from driftseal.contracts.policy.features import Calibration
from driftseal.contracts.results import Result

_MOST_RELATED = 64
_ON_THEIR_OWN = (DISTRIBUTION, "missing", "invalid", "unlisted")  # any other test is of a part of the distribution
Columns = Mapping[str, pa.ChunkedArray]


class Panel:
    def __init__(self, features: dict[str, Feature], reference: Columns) -> None:
        self.features, self._relations = features, None
        self._related = dict(zip(features, range(_MOST_RELATED), strict=False))
        first = next(iter(features.values()), None)
        self._calibrated = bool(first and first.rules.calibrated)
        if first and (further := first.rules.further) and len(features) > 1 and first.reference_rows:
            ranks = np.zeros((len(self._related), first.reference_rows), np.float32)
            for name, at in self._related.items():
                features[name].rank_reference(reference[name], ranks[at])
            related = {name: features[name] for name in self._related}
            self._relations = Relations(related, ranks, further.minimum_correlation_change)

    def follow_as(self, whole: "Panel") -> None:
        for name, feature in self.features.items():
            feature.follow_as(whole.features[name])
        if self._relations and whole._relations:
            self._relations.partners = whole._relations.partners

    def observe(self, columns: Columns) -> Iterator[Observation]:
        """Every signal of an ordinary window."""
        readings, ranks = self._read(columns, calibrating=True)
        signals = [(name, signal) for name, reading in readings.items() for signal in reading.signals]
        if self._relations and ranks is not None:
            signals += self._relations.read(ranks, [False] * len(ranks), every=True)
        for name, signal in signals:
            leader = None if signal.test in _ON_THEIR_OWN else f"{DISTRIBUTION}/{name}"
            yield Observation(f"{signal.test}/{name}", signal.chance, signal.measures, leader)

    def judge(self, columns: Columns, limits: Limits, alpha: float | None) -> "Judgement":
        """`alpha` is that of the whole check."""
        readings, ranks = self._read(columns, calibrating=False)
        judgement = Judgement(readings, limits, alpha)
        for name, reading in readings.items():
            for signal in reading.signals:
                judgement.weigh(name, signal)
        if self._relations and ranks is not None:
            explained = [name in judgement.findings or name not in readings for name in self._related]
            for name, signal in self._relations.read(ranks, explained, every=False):
                judgement.weigh(name, signal)
        return judgement

    def _read(self, columns: Columns, calibrating: bool) -> tuple[dict[str, Reading], NDArray[np.float32] | None]:
        rows = len(next(iter(columns.values()), ()))
        ranks = np.zeros((len(self._related), rows), np.float32) if self._relations and rows else None
        readings = {}
        for name, feature in self.features.items():
            if name in columns:
                into = ranks[self._related[name]] if ranks is not None and name in self._related else None
                readings[name] = feature.read(columns[name], into, calibrating)
        if self._relations and self._calibrated:
            self._add_unexplained_levels(self._relations, readings, calibrating)
        return readings, ranks

    def _add_unexplained_levels(self, relations: Relations, readings: dict[str, Reading], every: bool) -> None:
        """A level that is ordinary in some season is strange when the other features show another season."""
        levels = relations.unexplained([readings[name].level if name in readings else 0 for name in self._related])
        greatest = max(map(abs, levels))
        for name, level in zip(self._related, levels, strict=True):
            signals = readings[name].signals if name in readings else []
            if signals and signals[-1].test == DISTRIBUTION:
                # One feature that moves alone also puts its partners out of line, by less.
                blamed = both_ways(level) if every or abs(level) > 0.9 * greatest else (-np.inf, -np.inf)
                signals[-1] = signals[-1]._replace(measures=signals[-1].measures + blamed)


@dataclass
class Judgement:
    readings: dict[str, Reading]
    limits: Limits
    alpha: float | None

    def __post_init__(self) -> None:
        self.findings: dict[str, list[Signal]] = {}
        self._ordinary: set[str] = set()  # features that differ from the reference, but no more than its windows do
        self._least = 1.0

    def weigh(self, name: str, signal: Signal) -> None:
        if not signal.large:
            return
        p_value = max(signal.chance, self.limits.p_value(f"{signal.test}/{name}", signal.measures))
        if signal.alpha is None or p_value < signal.alpha:
            self.findings.setdefault(name, []).append(signal)
        elif signal.chance < signal.alpha:
            self._ordinary.add(name)
        if self.alpha:
            self._least = min(self._least, p_value * self.alpha / signal.alpha if signal.alpha else 0.0)

    def figures(self, name: str) -> Result:
        figures = self.readings[name].figures | {"finding": name in self.findings}
        if name in self.findings:
            return figures | {"failed_tests": [signal.test for signal in self.findings[name]]}
        return figures | {"within_ordinary": True} if name in self._ordinary else figures

    def summary(self) -> Result:
        """A drifted feature's effect is that of its findings, so that ordinary variation adds nothing to severity."""
        drifted = {name: max(signal.effect for signal in signals) for name, signals in self.findings.items()}
        effects = {name: round(drifted.get(name, reading.effect), 6) for name, reading in self.readings.items()}
        words = {name: next((s.words() for s in signals if s.words), "") for name, signals in self.findings.items()}
        summary = {
            "effect": max((effects[name] for name in drifted or effects), default=0.0),
            "effects": effects,
            "readings": {name: sentence for name, sentence in words.items() if sentence},
            "charts": {name: reading.chart for name, reading in self.readings.items()},
        }
        if self.alpha:
            summary |= {"alpha": float(f"{self.alpha:.6g}"), "corrected_p_value": round(self._least, 8)}
        return summary | ({"calibration": self.limits.about} if self.limits.about else {})


class PanelCheck(Check):
    """A check made of features, calibrated where its section asks for that."""

    @staticmethod
    @abstractmethod
    def columns(policy: Policy, rows: pa.Table) -> Columns:
        """The policy's features that the rows have."""

    @staticmethod
    @abstractmethod
    def feature(policy: Policy, name: str, reference: pa.ChunkedArray) -> Feature: ...

    @staticmethod
    @abstractmethod
    def calibration(policy: Policy) -> Calibration | None: ...

    @classmethod
    def panel(cls, policy: Policy, reference: pa.Table) -> Panel:
        columns = cls.columns(policy, reference)
        return Panel({name: cls.feature(policy, name, column) for name, column in columns.items()}, columns)

    @classmethod
    def prepare(cls, policy: Policy, reference: pa.Table) -> Arrays:
        if not (calibration := cls.calibration(policy)):
            return {}
        whole = cls.panel(policy, reference)

        def observer(rest: pa.Table) -> Observer:
            panel = cls.panel(policy, rest)
            panel.follow_as(whole)
            return lambda rows: panel.observe(cls.columns(policy, rows))

        return calibrate(reference, calibration, policy.window, observer)

    def __init__(self, policy: Policy, reference: pa.Table, prepared: Arrays) -> None:
        self._policy, self._reference_rows = policy, reference.num_rows
        self._panel, self._ordinary = (
            self.panel(policy, reference),
            Ordinary(prepared, policy.window.zone if policy.window else None),
        )

    def _judge(self, rows: pa.Table, alpha: float | None) -> Judgement:
        return self._panel.judge(self.columns(self._policy, rows), self._ordinary.limits(rows), alpha)

    def _shortage(self, rows: int, needed_reference: int, needed_live: int, unit: str) -> str | None:
        for side, count, needed in (
            ("reference", self._reference_rows, needed_reference),
            ("window", rows, needed_live),
        ):
            if count < max(1, needed):
                return f"the {side} has {count:,} of the {max(1, needed):,} {unit} needed"
        return None
