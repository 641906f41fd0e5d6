"""All of one window's results as one list, the worst first, under one headline."""

from collections.abc import Sequence
from dataclasses import dataclass

from driftseal.checks.result import Result
from driftseal.contracts.names import WHOLE_WINDOW
from driftseal.contracts.spelling import counted, listed
from driftseal.report.features import FeatureReport, features
from driftseal.report.words import STATES, State, check_title, shift_in_words, state

_MUCH_LARGER = 1.5


@dataclass(frozen=True)
class OverviewLine:
    segment: str
    check: str
    feature: FeatureReport

    @property
    def place(self) -> str:
        return place(self.segment, self.check)


@dataclass(frozen=True)
class Overview:
    state: State
    headline: str
    remarks: list[str]  # what the drift looks like, and what has no verdict
    lines: list[OverviewLine]

    def in_state(self, *states: State) -> list[OverviewLine]:
        return [line for line in self.lines if line.feature.state in states]


def place(segment: str, check: str) -> str:
    return check_title(check) if segment == WHOLE_WINDOW else f"{check_title(check)}, {segment}"


def overview(results: Sequence[Result]) -> Overview:
    lines = [
        OverviewLine(result.segment, result.check, feature)
        for result in results
        for feature in features(result)
    ]
    whole = {
        (line.check, line.feature.name): line.feature
        for line in lines
        if line.segment == WHOLE_WINDOW
    }
    lines = [line for line in lines if line.segment == WHOLE_WINDOW or _adds(line, whole)]
    lines.sort(key=lambda line: line.feature.rank)
    worst = max(map(state, results), key=STATES.index, default=STATES[1])
    # The whole window's reading, or else that of the first segment with one.
    readings = [(result.segment, text) for result in results if (text := shift_in_words(result))][
        :1
    ]
    remarks = [
        text if segment == WHOLE_WINDOW else f"In {segment}: {text}" for segment, text in readings
    ]
    return Overview(worst, _headline(worst, lines), [*remarks, *_without_verdict(results)], lines)


def _adds(line: OverviewLine, whole: dict[tuple[str, str], FeatureReport]) -> bool:
    """Whether a segment's line says more than the whole window's does."""
    part, known = line.feature, whole.get((line.check, line.feature.name))
    if known is None or part.state != known.state:
        return part.state != "clean"
    return part.state == "drifting" and (part.effect or 0) > _MUCH_LARGER * (known.effect or 0)


def _headline(worst: State, lines: list[OverviewLine]) -> str:
    measured = {(line.check, line.feature.name) for line in lines}
    drifted = {
        (line.check, line.feature.name) for line in lines if line.feature.state == "drifting"
    }
    if worst == "drifting":
        return f"Drift in {len(drifted):,} of {counted(len(measured), 'feature')}"
    if worst == "clean":
        return f"No drift in {counted(len(measured), 'feature')}"
    unknown = {
        (line.check, line.feature.name) for line in lines if line.feature.state == "unmeasured"
    }
    return (
        f"No verdict on {len(unknown):,} of {counted(len(measured), 'feature')}"
        if unknown
        else "No verdict"
    )


def _without_verdict(results: Sequence[Result]) -> list[str]:
    """One sentence a check: for the whole window, or else for the segments that it could not judge."""
    told = []
    for check in dict.fromkeys(result.check for result in results):
        if unknown := [r for r in results if r.check == check and r.finding_status == "UNKNOWN"]:
            first, segments = unknown[0], listed([result.segment for result in unknown])
            where = "" if first.segment == WHOLE_WINDOW else f" in {segments}"
            example = f"in {first.segment}, " if where and len(unknown) > 1 else ""
            told.append(
                f"{check_title(check)} could not be fully measured{where}: {example}{first.reason}."
            )
    return told
