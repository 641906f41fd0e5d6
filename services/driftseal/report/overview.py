"""All of one window's results as one list, the worst first, under one headline."""

from collections.abc import Sequence
from dataclasses import dataclass

from driftseal.checks.cause import Cause
from driftseal.checks.result import Result, causes_of
from driftseal.contracts.names import WHOLE_WINDOW
from driftseal.contracts.spelling import counted, listed
from driftseal.report.features import FeatureReport, features
from driftseal.report.traffic import TrafficReport, traffic_reports
from driftseal.report.words import STATES, State, check_title, shift_in_words, state

_MUCH_LARGER = 1.5


@dataclass(frozen=True)
class OverviewLine:
    """One feature, in one check on one segment."""

    segment: str
    check: str
    feature: FeatureReport

    @property
    def place(self) -> str:
        return place(self.segment, self.check)


@dataclass(frozen=True)
class Overview:
    """One window, as the terminal and the page show it."""

    state: State
    headline: str
    remarks: list[str]  # what the drift looks like, and what has no verdict
    lines: list[OverviewLine]
    causes: list[Cause]  # the most important first
    traffic: list[TrafficReport]

    def in_state(self, *states: State) -> list[OverviewLine]:
        return [line for line in self.lines if line.feature.state in states]

    @property
    def notable(self) -> list[OverviewLine]:
        """The lines that a short table should not leave out. They are the first of `lines`."""
        within_ordinary = [line for line in self.lines if line.feature.within_ordinary]
        return [*self.in_state("drifting", "unmeasured"), *within_ordinary]


def place(segment: str, check: str) -> str:
    """As in "Inputs", or "Inputs, region=eu"."""
    title = check_title(check)
    return title if segment == WHOLE_WINDOW else f"{title}, {segment}"


def overview(results: Sequence[Result]) -> Overview:
    """A segment has lines only where it differs from the whole window."""
    lines = []
    of_whole = {}
    for result in results:
        for feature in features(result):
            lines.append(OverviewLine(result.segment, result.check, feature))
            if result.segment == WHOLE_WINDOW:
                of_whole[result.check, feature.name] = feature
    lines = [line for line in lines if _is_shown(line, of_whole)]
    lines.sort(key=lambda line: line.feature.rank)

    states: list[State] = [state(result) for result in results] or ["unmeasured"]
    worst = max(states, key=STATES.index)
    whole = [result for result in results if result.segment == WHOLE_WINDOW]
    remarks = [*_kind_of_shift(results), *_without_verdict(results), *_sampling(whole)]
    traffic = [each for result in whole for each in traffic_reports(result)]
    return Overview(worst, _headline(worst, lines), remarks, lines, causes_of(results), traffic)


def _is_shown(line: OverviewLine, of_whole: dict[tuple[str, str], FeatureReport]) -> bool:
    if line.segment == WHOLE_WINDOW:
        return True
    part = line.feature
    whole = of_whole.get((line.check, part.name))
    if whole is None or part.state != whole.state:
        return part.state != "clean"
    return part.state == "drifting" and (part.effect or 0) > _MUCH_LARGER * (whole.effect or 0)


def _headline(worst: State, lines: list[OverviewLine]) -> str:
    all_features = counted(_count_features(lines), "feature")
    in_worst_state = _count_features([line for line in lines if line.feature.state == worst])
    if worst == "drifting":
        return f"Drift in {in_worst_state:,} of {all_features}"
    if worst == "clean":
        return f"No drift in {all_features}"
    if in_worst_state:
        return f"No verdict on {in_worst_state:,} of {all_features}"
    return "No verdict"


def _count_features(lines: list[OverviewLine]) -> int:
    """A feature counts once, however many segments it is in."""
    return len({(line.check, line.feature.name) for line in lines})


def _kind_of_shift(results: Sequence[Result]) -> list[str]:
    """That of the whole window, or else of the first segment that has one."""
    for result in results:
        sentence = shift_in_words(result)
        if sentence and result.segment == WHOLE_WINDOW:
            return [sentence]
        if sentence:
            return [f"In {result.segment}: {sentence}"]
    return []


def _sampling(results: Sequence[Result]) -> list[str]:
    """One remark for all the checks that used a sample alike."""
    titles: dict[str, list[str]] = {}  # by sentence
    for result in results:
        if result.sample:
            titles.setdefault(result.sample.sentence(), []).append(check_title(result.check))
    return [f"{listed(checks)}: {sentence}" for sentence, checks in titles.items()]


def _without_verdict(results: Sequence[Result]) -> list[str]:
    """A sentence for each check that is UNKNOWN: on the whole window, or else on some segments."""
    unknown_by_check: dict[str, list[Result]] = {result.check: [] for result in results}
    for result in results:
        if result.finding_status == "UNKNOWN":
            unknown_by_check[result.check].append(result)
    return [_not_measured(unknown) for unknown in unknown_by_check.values() if unknown]


def _not_measured(unknown: list[Result]) -> str:
    first = unknown[0]
    opening = f"{check_title(first.check)} could not be fully measured"
    if first.segment == WHOLE_WINDOW:
        return f"{opening}: {first.reason}."
    if len(unknown) == 1:
        return f"{opening} in {first.segment}: {first.reason}."
    segments = listed([result.segment for result in unknown])
    return f"{opening} in {segments}: in {first.segment}, {first.reason}."
