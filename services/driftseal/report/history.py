"""A run of windows and the cases that they opened, as a page or a table shows them."""

from dataclasses import dataclass
from datetime import datetime

from driftseal.checks.result import Result
from driftseal.contracts.names import BREAKS, WHOLE_WINDOW
from driftseal.contracts.spelling import counted
from driftseal.policy.severity import Severity
from driftseal.report.features import FeatureReport, features
from driftseal.report.overview import place
from driftseal.report.timeline import Point
from driftseal.report.words import STATES, State, summary


@dataclass(frozen=True)
class PastCase:
    """One unbroken run of a case in a backtest."""

    segment: str
    check: str
    state: State
    severity: Severity
    since: datetime
    until: datetime
    span: str  # from `since` to `until`, in words
    windows: int
    recovered: bool
    worst: Result  # of its window with the largest effect

    @property
    def place(self) -> str:
        return place(self.segment, self.check)

    @property
    def effect(self) -> float | None:
        return self.worst.effect if self.state == "drifting" else None

    @property
    def summary(self) -> str:
        return summary(self.worst)

    @property
    def features(self) -> list[FeatureReport]:
        return [feature for feature in features(self.worst) if feature.state == "drifting"]


@dataclass(frozen=True)
class PastAlert:
    """What the services would have sent."""

    at: str  # the start of its window
    kind: str
    check: str
    segment: str
    severity: Severity
    features: list[str]
    summary: str
    slice: dict[str, str]

    @property
    def state(self) -> State:
        return "unmeasured" if self.kind == "gap" else "drifting"

    @property
    def placed_summary(self) -> str:
        return (
            self.summary if self.segment == WHOLE_WINDOW else f"In {self.segment}: {self.summary}"
        )


@dataclass(frozen=True)
class FeatureRun:
    """When one feature was part of a case, so that each fault has its own dates."""

    segment: str
    check: str
    feature: str
    first: str
    last: str
    windows: int
    worst: Result  # of its window with the largest effect

    @property
    def place(self) -> str:
        return place(self.segment, self.check)

    @property
    def span(self) -> str:
        return self.first if self.first == self.last else f"{self.first} to {self.last}"

    @property
    def effect(self) -> float:
        return self.worst.effects.get(self.feature, 0.0)

    @property
    def report(self) -> FeatureReport:
        return next(each for each in features(self.worst) if each.name == self.feature)


@dataclass(frozen=True)
class History:
    """A backtest, as the terminal and the page show it."""

    points: dict[tuple[str, str], list[Point]]  # by segment and check
    cases: list[PastCase]  # in the order that they opened
    alerts: list[PastAlert]
    feature_runs: list[FeatureRun]
    remarks: list[str]

    @property
    def waking_alerts(self) -> list[PastAlert]:
        """A low alert waits for working hours."""
        return [alert for alert in self.alerts if alert.severity != "low"]

    @property
    def standing_drift(self) -> list[FeatureRun]:
        """Against the baseline, the largest first."""
        runs = [run for run in self.feature_runs if run.check != BREAKS]
        return sorted(runs, key=lambda run: -run.effect)

    @property
    def gaps(self) -> list[PastCase]:
        return [case for case in self.cases if case.state == "unmeasured"]

    @property
    def state(self) -> State:
        return max((case.state for case in self.cases), key=STATES.index, default="clean")

    @property
    def headline(self) -> str:
        windows = counted(max(map(len, self.points.values())), "window")
        if not self.cases:
            return f"No cases in {windows}"
        alerts = counted(len(self.waking_alerts), "alert") if self.waking_alerts else "No alerts"
        low = len(self.alerts) - len(self.waking_alerts)
        return f"{alerts} in {windows}" + (f", and {low:,} of low severity" if low else "")

    def spans(self, key: tuple[str, str]) -> list[tuple[datetime, datetime]]:
        """When each case of that segment and check began and ended."""
        own = [case for case in self.cases if (case.segment, case.check) == key]
        return [(case.since, case.until) for case in own]
