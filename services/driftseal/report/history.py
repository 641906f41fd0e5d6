"""A run of windows and the cases that they opened, as a page or a table shows them."""

from dataclasses import dataclass
from datetime import datetime

from driftseal.checks.result import Result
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
class History:
    """A backtest, as the terminal and the page show it."""

    points: dict[tuple[str, str], list[Point]]  # by segment and check
    cases: list[PastCase]  # in the order that they opened
    remarks: list[str]

    @property
    def state(self) -> State:
        return max((case.state for case in self.cases), key=STATES.index, default="clean")

    @property
    def headline(self) -> str:
        windows = counted(max(map(len, self.points.values())), "window")
        cases = counted(len(self.cases), "case") if self.cases else "No cases"
        return f"{cases} in {windows}"

    @property
    def worst_first(self) -> list[PastCase]:
        return sorted(self.cases, key=lambda case: (-STATES.index(case.state), -(case.effect or 0)))

    def spans(self, key: tuple[str, str]) -> list[tuple[datetime, datetime]]:
        """When each case of that segment and check began and ended."""
        own = [case for case in self.cases if (case.segment, case.check) == key]
        return [(case.since, case.until) for case in own]
