"""What is remembered of each segment and check, and how one window's results move it."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, Self

from pydantic import AwareDatetime

from driftseal.cases.budget import Budget
from driftseal.cases.case import Resolution
from driftseal.checks.result import Result
from driftseal.checks.statement import are_blind_spots
from driftseal.contracts.names import COVERAGE, WHOLE_WINDOW
from driftseal.contracts.time import to_instant
from driftseal.contracts.windows import Shape, WindowId
from driftseal.policy import Policy

Condition = Literal["quiet", "drifting", "unmeasured", "recovered"]


class Track(Shape):
    """The state of one check on one segment. Any condition but "quiet" is a case."""

    segment: str
    check: str
    condition: Condition = "quiet"
    since: AwareDatetime | None = None  # the start of the first window of this run
    until: AwareDatetime | None = None  # the end of its last
    windows: int = 0
    features: list[str] = []
    reason: str | None = None
    suspects: list[AwareDatetime] = []  # the starts of windows whose findings opened no case yet
    evidence: float = 0.0  # the CUSUM of those findings
    clean_windows: int = 0  # since the last finding of a drifting case

    def but(self, **changes: Any) -> Self:
        """A copy with these fields changed."""
        return self.model_copy(update=changes)


Tracks = dict[tuple[str, str], Track]  # by segment and check


def follow(
    policy: Policy | None,
    tracks: Tracks,
    window: WindowId,
    results: Sequence[Result],
    resolution_of: Callable[[tuple[str, str]], Resolution | None] = lambda _: None,
) -> Tracks:
    """The tracks that this window changes. `policy` is None when it could not be verified."""
    budget = Budget.of(policy, to_instant(window.end) - to_instant(window.start))
    gaps = gaps_among(results)
    changed = {}
    for result in results:
        key = (result.segment, result.check)
        track = tracks.get(key) or Track(segment=result.segment, check=result.check)
        is_gap = key in gaps
        interrupts_drift = is_gap and track.condition == "drifting" and not result.finding_features
        if interrupts_drift and _is_after_run(track, window) and resolution_of(key):
            # An open case shows that something is wrong. Nobody looks at a resolved one.
            changed[key] = _extend(track.but(clean_windows=0), window, "unmeasured", result)
            continue
        has_returned = result.finding_features and track.clean_windows > 0
        if has_returned and _is_after_run(track, window) and resolution_of(key) == "fixed":
            # The clean window showed that the fix held, so this is another run.
            ended = track.but(condition="recovered", clean_windows=0)
            changed[key] = _extend(ended, window, "drifting", result)
            continue
        moved = _move(track, window, result, is_gap, budget.for_check(result.check))
        if moved != track:
            changed[key] = moved
    return changed


def gaps_among(results: Sequence[Result]) -> set[tuple[str, str]]:
    """The segment and check of each result that is a gap."""
    uncovered = set()
    for result in results:
        if result.check == COVERAGE and result.control_status != "PASS":
            uncovered.add(result.segment)
    return {(result.segment, result.check) for result in results if _is_gap(result, uncovered)}


def _is_gap(result: Result, uncovered: set[str]) -> bool:
    """Whether the result is UNKNOWN for a reason of its own, which a person must look into."""
    is_expected = result.reasons and all(reason.is_expected for reason in result.reasons)
    if result.finding_status != "UNKNOWN" or is_expected:
        return False
    return not _is_due_to_coverage(result, uncovered)


def _is_due_to_coverage(result: Result, uncovered: set[str]) -> bool:
    """A gap in coverage is one case, and not one for each check that it leaves UNKNOWN."""
    if result.control_status == "ERROR":
        return False
    if result.check == COVERAGE:
        return result.segment != WHOLE_WINDOW and WHOLE_WINDOW in uncovered
    return WHOLE_WINDOW in uncovered or result.segment in uncovered


def _move(track: Track, window: WindowId, result: Result, is_gap: bool, budget: Budget) -> Track:
    if result.finding_features:
        track = _after_finding(track, window, result, budget)
    elif result.finding_status == "NO_FINDING" or are_blind_spots(result.reasons):
        return _after_clean_window(track, window, budget)
    if track.condition == "drifting":  # not knowing never mutes drift that was seen
        return track
    if is_gap:
        return _extend(track, window, "unmeasured", result)
    was_measured = result.finding_status != "UNKNOWN"
    if was_measured and track.condition == "unmeasured" and _is_after_run(track, window):
        return track.but(condition="recovered")
    return track


def _after_finding(track: Track, window: WindowId, result: Result, budget: Budget) -> Track:
    """A finding opens a case if it is severe, or once there have been enough of them."""
    if track.condition in ("drifting", "recovered") and _is_in_run(track, window):
        return _extend(track, window, "drifting", result)
    if track.condition == "drifting":
        return _extend(track.but(clean_windows=0), window, "drifting", result)

    suspects = sorted({*track.suspects, window.start})
    evidence = track.evidence
    if window.start not in track.suspects:
        evidence += budget.rise
    if evidence < budget.enough and not budget.is_severe(result.effect, result.corrected_p_value):
        return track.but(evidence=evidence, suspects=suspects)
    return _extend(track, window, "drifting", result).but(
        since=suspects[0],
        until=suspects[-1] + (window.end - window.start),
        windows=len(suspects),
        evidence=0.0,
        suspects=[],
        clean_windows=0,
    )


def _after_clean_window(track: Track, window: WindowId, budget: Budget) -> Track:
    if window.revision:
        return track
    if track.evidence:
        evidence = max(0.0, track.evidence - budget.fall)
        track = track.but(evidence=evidence, suspects=track.suspects if evidence else [])
    if track.condition not in ("drifting", "unmeasured") or not _is_after_run(track, window):
        return track
    clean_windows = track.clean_windows + 1
    if track.condition == "drifting" and clean_windows < budget.clean_windows:
        return track.but(clean_windows=clean_windows)
    return track.but(condition="recovered", clean_windows=0)


def _is_in_run(track: Track, window: WindowId) -> bool:
    if track.since is None or track.until is None:
        return False
    return track.since <= window.start < track.until


def _is_after_run(track: Track, window: WindowId) -> bool:
    """A revision never is, since it brings no news of the present."""
    return window.revision == 0 and track.until is not None and window.end > track.until


def _extend(track: Track, window: WindowId, condition: Condition, result: Result) -> Track:
    """Adds the window to the track's run, or starts a run if the condition is new."""
    continues = track.condition == condition
    revises_ended_run = track.condition == "recovered" and window.revision > 0
    if _is_in_run(track, window) and (continues or revises_ended_run):
        return track  # the run already holds this window
    seen = track.but(condition=condition, features=result.finding_features, reason=result.reason)
    if continues and track.since and track.until:
        return seen.but(
            since=min(track.since, window.start),
            until=max(track.until, window.end),
            windows=track.windows + 1,
        )
    return seen.but(since=window.start, until=window.end, windows=1)
