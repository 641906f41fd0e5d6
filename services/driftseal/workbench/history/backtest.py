"""Each window's results, followed into cases by the findings service's own rules."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from driftseal.cases import Track, Tracks, follow
from driftseal.contracts.documents import WindowId
from driftseal.contracts.names import WHOLE_WINDOW
from driftseal.contracts.policy import Policy
from driftseal.contracts.results import Result, finding_status
from driftseal.report import Point, State, state
from driftseal.report.history import History, PastCase
from driftseal.workbench.history.spans import Span

_KEPT = ("check", "segment", "control_status", "finding_status", "finding_features", "effect", "reason")


class Backtest:
    """`windows` and `cases` are JSON-ready. Only a case's worst window keeps its whole result."""

    def __init__(
        self, policy: Policy, judged: Iterable[tuple[Span, list[Result]]], facts: dict[str, str], footnotes: list[str]
    ) -> None:
        self.policy, self.facts, self.footnotes = policy, facts, footnotes
        self.windows: list[dict[str, Any]] = []
        self._cases: list[PastCase] = []
        self._open: dict[tuple[str, str], int] = {}  # places in `_cases`
        self._names: dict[Any, Span] = {}
        points: dict[tuple[str, str], list[Point]] = defaultdict(list)
        tracks: Tracks = {}
        for span, results in judged:
            self._names |= {("start", span.start): span, ("end", span.end): span}
            window = WindowId(monitor=policy.monitor or "backtest", start=span.start, end=span.end, revision=0)
            tracks |= follow(policy, tracks, window, results)
            for result in results:
                key = result["segment"], result["check"]
                points[key].append(Point(span.start, result.get("effect"), state(result), label=span.first))
                if key in tracks:
                    self._note(tracks[key], result)
            self.windows.append(_window(span, results))
        with_cases = {(case.segment, case.check) for case in self._cases}
        shown = [key for key in points if key in with_cases or (key[0] == WHOLE_WINDOW and key[1] != "coverage")]
        self.history = History({key: points[key] for key in shown}, self._cases, self._gaps())

    @property
    def cases(self) -> list[dict[str, Any]]:
        return [
            {
                "segment": case.segment,
                "check": case.check,
                "condition": case.state,
                "first": self._names["start", case.since].first,
                "last": self._names["end", case.until].last,
                "windows": case.windows,
                "recovered": case.recovered,
                "effect": case.effect,
                "features": [feature.name for feature in case.features],
                "summary": case.summary,
            }
            for case in self._cases
        ]

    def to_json(self) -> str:
        return json.dumps({"cases": self.cases, "windows": self.windows, "notes": self.footnotes}, indent=2)

    def to_html(self, *, fragment: bool = False) -> str:
        from driftseal.report.pages import backtest_page

        return backtest_page(self.history, self.facts, self.footnotes, fragment)

    def _repr_html_(self) -> str:
        return self.to_html(fragment=True)

    def __repr__(self) -> str:
        return f"<Backtest: {self.history.headline}>"

    def _note(self, track: Track, result: Result) -> None:
        key = track.segment, track.check
        at = self._open.get(key)
        if track.condition not in ("drifting", "unmeasured") or not track.since or not track.until:
            if at is not None:
                self._cases[at] = replace(self._cases[self._open.pop(key)], recovered=True)
            return
        condition: State = "drifting" if track.condition == "drifting" else "unmeasured"
        if at is None or self._cases[at].state != condition:
            if at is not None:  # it can be measured again, and has drifted
                self._cases[at] = replace(self._cases[at], recovered=True)
            at = self._open[key] = len(self._cases)
            self._cases.append(PastCase(*key, condition, track.since, track.until, "", 0, False, result))
        case = self._cases[at]
        span = f"{self._names['start', case.since].first} to {self._names['end', track.until].last}"
        worst = max(case.worst, result, key=lambda r: (bool(r["finding_features"]), r.get("effect") or 0))
        self._cases[at] = replace(case, until=track.until, span=span, windows=track.windows, worst=worst)

    def _gaps(self) -> list[str]:
        unknown = sum(window["finding_status"] == "UNKNOWN" for window in self.windows)
        return [f"{unknown:,} of them could not be fully measured."] if unknown else []


def _window(span: Span, results: list[Result]) -> dict[str, Any]:
    return {
        "first": span.first,
        "last": span.last,
        "rows": len(span.rows),
        "finding_status": finding_status(results),
        "results": [{key: result[key] for key in _KEPT if key in result} for result in results],
    }
