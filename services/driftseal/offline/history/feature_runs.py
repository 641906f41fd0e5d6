"""Follows each feature of a backtest's cases, from its first finding to its last."""

from dataclasses import replace

from driftseal.cases.case import Case
from driftseal.checks.result import Result
from driftseal.offline.history.spans import PastWindow
from driftseal.report.history import FeatureRun

_ENDS_A_RUN = 6  # windows without a finding


class FeatureRuns:
    def __init__(self) -> None:
        self.runs: list[FeatureRun] = []  # in the order that they began
        self._open: dict[tuple[str, str, str], tuple[int, int]] = {}  # its place, and last window

    def take(self, number: int, span: PastWindow, result: Result, case: Case) -> None:
        """One result of the window with that number, and its case as the window left it."""
        if case.condition != "drifting":
            return
        reported = {fault.feature for fault in case.faults if fault.state == "reported"}
        for feature in result.finding_features:
            if feature not in reported:
                continue
            key = result.segment, result.check, feature
            place, last = self._open.get(key, (None, number))
            if place is None or number - last > _ENDS_A_RUN:
                place = len(self.runs)
                self.runs.append(FeatureRun(*key, span.first, span.last, 0, result))
            run = self.runs[place]
            worst = result if result.effects.get(feature, 0) > run.effect else run.worst
            self.runs[place] = replace(run, last=span.last, windows=run.windows + 1, worst=worst)
            self._open[key] = place, number
