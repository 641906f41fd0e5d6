"""What is remembered of each segment and check, and how one window's results move it."""

from collections.abc import Callable, Sequence
from typing import Literal

from pydantic import AwareDatetime

from driftseal.cases.budget import Budget
from driftseal.checks.result import Result
from driftseal.contracts.names import WHOLE_WINDOW
from driftseal.contracts.time import to_instant
from driftseal.contracts.windows import Shape, WindowId
from driftseal.policy import Policy

Condition = Literal["quiet", "drifting", "unmeasured", "recovered"]


class Track(Shape):
    """Any condition but "quiet" is a case."""

    segment: str
    check: str
    condition: Condition = "quiet"
    since: AwareDatetime | None = None  # the start of the first window of this run
    until: AwareDatetime | None = None  # the end of its last
    windows: int = 0
    features: list[str] = []
    reason: str | None = None
    suspects: list[
        AwareDatetime
    ] = []  # the starts of windows whose findings have not opened a case yet
    evidence: float = 0.0  # the CUSUM of those findings
    clean_windows: int = 0  # since the last finding of a drifting case


Tracks = dict[tuple[str, str], Track]  # by segment and check


def follow(
    policy: Policy | None,
    tracks: Tracks,
    window: WindowId,
    results: Sequence[Result],
    is_resolved: Callable[[tuple[str, str]], bool] = lambda _: False,
) -> Tracks:
    """The tracks that this window changes. `policy` is None when it could not be verified."""
    uncovered = {r.segment for r in results if r.check == "coverage" and r.control_status != "PASS"}
    changed, budget = {}, Budget.of(policy, to_instant(window.end) - to_instant(window.start))
    for result in results:
        key = segment, check = result.segment, result.check
        track = tracks.get(key) or Track(segment=segment, check=check)
        # One gap in coverage is one case, not one for each check that it leaves without a verdict.
        causes = uncovered & {WHOLE_WINDOW, segment}
        explained = (
            bool(causes - {segment} if check == "coverage" else causes)
            and result.control_status != "ERROR"
        )
        blind = result.finding_status == "UNKNOWN" and not result.finding_features and not explained
        if blind and track.condition == "drifting" and _follows(track, window) and is_resolved(key):
            # Nobody looks at a resolved case, so it cannot stand for the gap as an open one does.
            changed[key] = _extend(
                track.model_copy(update={"clean_windows": 0}), window, "unmeasured", result
            )
        elif (moved := _move(track, window, result, explained, budget)) != track:
            changed[key] = moved
    return changed


def _move(track: Track, window: WindowId, result: Result, explained: bool, budget: Budget) -> Track:
    if result.finding_features:
        if (track := _suspect(track, window, result, budget)).condition == "drifting":
            return track
    elif result.finding_status == "NO_FINDING":
        return _clear(track, window, budget)
    if result.finding_status == "UNKNOWN":
        # Not knowing never mutes drift that was seen.
        return (
            track
            if explained or track.condition == "drifting"
            else _extend(track, window, "unmeasured", result)
        )
    ends_the_gap = track.condition == "unmeasured" and _follows(track, window)
    return track.model_copy(update={"condition": "recovered"}) if ends_the_gap else track


def _suspect(track: Track, window: WindowId, result: Result, budget: Budget) -> Track:
    """A finding opens a case if it is severe, or once there have been enough of them."""
    amends_the_run = bool(track.since and track.until and track.since <= window.start < track.until)
    if track.condition == "drifting" or (amends_the_run and track.condition == "recovered"):
        news: dict[str, object] = {} if amends_the_run else {"clean_windows": 0}
        return _extend(track.model_copy(update=news), window, "drifting", result)
    suspects = sorted({*track.suspects, window.start})
    evidence = track.evidence + budget.rise * (len(suspects) - len(track.suspects))
    if evidence < budget.enough and not budget.is_severe(result):
        return track.model_copy(update={"evidence": evidence, "suspects": suspects})
    news = {
        "since": suspects[0],
        "windows": len(suspects),
        "evidence": 0.0,
        "suspects": [],
        "clean_windows": 0,
    }
    until = suspects[-1] + (window.end - window.start)
    return _extend(track, window, "drifting", result).model_copy(update=news | {"until": until})


def _clear(track: Track, window: WindowId, budget: Budget) -> Track:
    if window.revision:
        return track
    news: dict[str, object] = {}
    if track.evidence:
        evidence = max(0.0, track.evidence - budget.fall)
        news |= {"evidence": evidence, "suspects": track.suspects if evidence else []}
    if track.condition in ("drifting", "unmeasured") and _follows(track, window):
        waits = track.condition == "drifting" and track.clean_windows + 1 < budget.clean_windows
        news |= (
            {"clean_windows": track.clean_windows + 1}
            if waits
            else {"condition": "recovered", "clean_windows": 0}
        )
    return track.model_copy(update=news) if news else track


def _follows(track: Track, window: WindowId) -> bool:
    return window.revision == 0 and track.until is not None and window.end > track.until


def _extend(track: Track, window: WindowId, condition: Condition, result: Result) -> Track:
    news = {"condition": condition, "features": result.finding_features, "reason": result.reason}
    if track.since and track.until:
        known = track.since <= window.start < track.until
        if known and (
            track.condition == condition or (track.condition == "recovered" and window.revision)
        ):
            return track  # a revision of a window that this run already holds
        if track.condition == condition:
            span = {"since": min(track.since, window.start), "until": max(track.until, window.end)}
            return track.model_copy(update=news | span | {"windows": track.windows + 1})
    return track.model_copy(
        update=news | {"since": window.start, "until": window.end, "windows": 1}
    )
