"""Each window's results, followed into cases and alerts by the findings service's own reducer."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, replace
from datetime import datetime
from typing import Any

from driftseal.cases.case import Case
from driftseal.cases.events import Entry, News
from driftseal.cases.reducer import JudgedWindow, Reducer
from driftseal.cases.store import Key
from driftseal.cases.tracks import Tracks
from driftseal.checks.result import Result, finding_status, model_revisions
from driftseal.contracts.names import COVERAGE, WHOLE_WINDOW
from driftseal.contracts.spelling import counted
from driftseal.contracts.windows import WindowId
from driftseal.offline.history.feature_runs import FeatureRuns
from driftseal.offline.history.spans import PastWindow
from driftseal.offline.history.thin_windows import rows_needed
from driftseal.policy import Policy
from driftseal.report import Point, State, state
from driftseal.report.history import History, PastAlert, PastCase
from driftseal.report.timeline import RevisionMarks
from driftseal.report.words import STATES


class Backtest:
    """What a policy would have made of a history. `windows`, `cases` and `alerts` suit JSON."""

    def __init__(
        self,
        policy: Policy,
        judged: Iterable[tuple[PastWindow, list[Result]]],
        facts: dict[str, str],
        footnotes: list[str],
    ) -> None:
        self.policy = policy
        self.facts = facts
        self.footnotes = footnotes
        self.windows: list[dict[str, Any]] = []
        self.rows_needed = 0
        """How many rows a window needs for a verdict. It is 0 if none had too few."""
        self._store = _CasesInMemory()
        self._tracks: Tracks = {}
        self._alerts: list[PastAlert] = []
        self._feature_runs = FeatureRuns()
        self._waiting_windows = 0
        self._runs: list[PastCase] = []  # a case that recurs has a run for each time
        self._open_runs: dict[Key, int] = {}  # places in `_runs`
        self._points: dict[Key, list[Point]] = defaultdict(list)
        self._marks = RevisionMarks()
        self._start_names: dict[datetime, str] = {}
        self._end_names: dict[datetime, str] = {}
        for span, results in judged:
            self._take(span, results)
        self.history = self._history()

    @property
    def alerts(self) -> list[dict[str, Any]]:
        """What the services would have sent as alerts, in order, had nobody acted on a case."""
        return [asdict(alert) for alert in self._alerts]

    @property
    def cases(self) -> list[dict[str, Any]]:
        """In the order that they opened. A case that recurs is listed for each run."""
        return [
            {
                "segment": run.segment,
                "check": run.check,
                "condition": run.state,
                "severity": run.severity,
                "first": self._start_names[run.since],
                "last": self._end_names[run.until],
                "windows": run.windows,
                "recovered": run.recovered,
                "effect": run.effect,
                "features": [feature.name for feature in run.features],
                "summary": run.summary,
            }
            for run in self._runs
        ]

    def to_json(self) -> str:
        """Its cases, alerts, windows and notes."""
        content = {
            "alerts": self.alerts,
            "cases": self.cases,
            "windows": self.windows,
            "notes": self.footnotes,
        }
        return json.dumps(content, indent=2)

    def to_html(self, *, fragment: bool = False) -> str:
        """One self-contained page, or with `fragment` a part of one."""
        from driftseal.report.pages import backtest_page  # noqa: PLC0415 (Jinja is slow to load)

        return backtest_page(self.history, self.facts, self.footnotes, fragment)

    def _repr_html_(self) -> str:
        return self.to_html(fragment=True)

    def __repr__(self) -> str:
        return f"<Backtest: {self.history.headline}>"

    def _take(self, span: PastWindow, results: list[Result]) -> None:
        self._start_names[span.start] = span.first
        self._end_names[span.end] = span.last
        monitor = self.policy.monitor or "backtest"
        window = WindowId(monitor=monitor, start=span.start, end=span.end, revision=0)
        judged = JudgedWindow(window, len(self.windows), results, self.policy)
        reducer = Reducer(self._store, monitor, self.policy, now=span.end)
        self._tracks = reducer.take_window(self._tracks, judged)

        self.windows.append(_window(span, results))
        self.rows_needed = max(self.rows_needed, rows_needed(results))
        if _only_waits(results):
            self._waiting_windows += 1
        self._alerts += [_alert(span, *alert) for alert in self._store.take_alerts()]
        mark = self._marks.of_next(model_revisions(results))
        for result in results:
            key = result.segment, result.check
            point = Point(span.start, result.effect, state(result), label=span.first, mark=mark)
            self._points[key].append(point)
            if key in self._store.cases:
                self._follow_run(self._store.cases[key], result)
                self._feature_runs.take(len(self.windows), span, result, self._store.cases[key])

    def _follow_run(self, case: Case, result: Result) -> None:
        """Ends, starts or extends the case's run, as this window left it."""
        key = case.segment, case.check
        if key in self._open_runs and self._runs[self._open_runs[key]].state != case.condition:
            ended = self._open_runs.pop(key)
            self._runs[ended] = replace(self._runs[ended], recovered=True)
        if not case.active:
            return
        condition: State = "drifting" if case.condition == "drifting" else "unmeasured"
        run = PastCase(
            segment=case.segment,
            check=case.check,
            state=condition,
            severity=case.severity,
            since=case.since,
            until=case.until,
            span=f"{self._start_names[case.since]} to {self._end_names[case.until]}",
            windows=case.windows,
            recovered=False,
            worst=result,
        )
        if key not in self._open_runs:
            self._open_runs[key] = len(self._runs)
            self._runs.append(run)
            return
        place = self._open_runs[key]
        worst = max(self._runs[place].worst, result, key=_badness)
        self._runs[place] = replace(run, worst=worst)

    def _history(self) -> History:
        shown = {}
        for (segment, check), points in self._points.items():
            is_always_shown = segment == WHOLE_WINDOW and check != COVERAGE
            if is_always_shown or (segment, check) in self._store.cases:
                shown[segment, check] = points
        unknown = [window["finding_status"] for window in self.windows].count("UNKNOWN")
        unknown -= self._waiting_windows
        remarks = [f"{counted(unknown, 'window')} could not be fully measured."] if unknown else []
        if self._waiting_windows:
            remarks.append(
                f"{self._waiting_windows:,} were quiet, or had rows that waited for more."
            )
        return History(shown, self._runs, self._alerts, self._feature_runs.runs, remarks)


class _CasesInMemory:
    """A `CaseStore` that also collects the alerts."""

    def __init__(self) -> None:
        self.cases: dict[Key, Case] = {}
        self._alerted: list[tuple[Case, News]] = []

    def get(self, case_id: int) -> Case:
        return next(case for case in self.cases.values() if case.id == case_id)

    def leads_in_fleet(self, check: str, seen_since: datetime) -> list[Case]:
        """A backtest has one monitor."""
        return []

    def save(self, case: Case) -> None:
        self.cases[case.segment, case.check] = case

    def record(self, case: Case, entry: Entry, news: News | None = None) -> Case:
        if not case.id:
            case = case.but(id=len(self.cases) + 1)
        self.save(case)
        if entry.alert and news:
            self._alerted.append((case, news))
        return case

    def last_resolved_at(self, case: Case) -> None:
        """Nobody resolves a case in a backtest."""

    def take_alerts(self) -> list[tuple[Case, News]]:
        alerted = self._alerted
        self._alerted = []
        return alerted


def _badness(result: Result) -> tuple[bool, float]:
    return bool(result.finding_features), result.effect or 0


def _alert(span: PastWindow, case: Case, news: News) -> PastAlert:
    return PastAlert(
        at=span.first,
        kind=news.kind,
        check=case.check,
        segment=case.segment,
        severity=news.severity,
        features=news.features,
        summary=news.summary,
        slice=news.slice,
    )


def _only_waits(results: list[Result]) -> bool:
    """Whether the window is UNKNOWN, and only for reasons that pass by themselves."""
    return max(map(state, results), key=STATES.index) == "waiting"


def _window(span: PastWindow, results: list[Result]) -> dict[str, Any]:
    return {
        "first": span.first,
        "last": span.last,
        "rows": len(span.rows),
        "finding_status": finding_status(results),
        "results": list(map(_outline, results)),
    }


def _outline(result: Result) -> dict[str, Any]:
    outline: dict[str, Any] = {
        "check": result.check,
        "segment": result.segment,
        "control_status": result.control_status,
        "finding_status": result.finding_status,
        "finding_features": result.finding_features,
    }
    if result.effect is not None:
        outline["effect"] = result.effect
    if result.reasons:
        outline["reason"] = result.reason
    return outline
