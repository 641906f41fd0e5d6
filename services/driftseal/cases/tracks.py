"""What is remembered of each segment and check, and how one window's results move it."""

from collections.abc import Sequence
from typing import Literal

from pydantic import AwareDatetime

from driftseal.contracts.documents import Shape, WindowId
from driftseal.contracts.names import WHOLE_WINDOW
from driftseal.contracts.policy import Policy
from driftseal.contracts.results import Result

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


Tracks = dict[tuple[str, str], Track]  # by segment and check


def follow(policy: Policy | None, tracks: Tracks, window: WindowId, results: Sequence[Result]) -> Tracks:
    """The tracks that this window changes. `policy` is None when it could not be verified."""
    uncovered = {r["segment"] for r in results if r["check"] == "coverage" and r["control_status"] != "PASS"}
    changed = {}
    for result in results:
        key = segment, check = result["segment"], result["check"]
        track = tracks.get(key) or Track(segment=segment, check=check)
        # One gap in coverage is one case, not one for each check that it leaves without a verdict.
        causes = uncovered & {WHOLE_WINDOW, segment}
        explained = bool(causes - {segment} if check == "coverage" else causes) and result["control_status"] != "ERROR"
        if (moved := _move(track, window, result, explained)) != track:
            changed[key] = moved
    return changed


def _move(track: Track, window: WindowId, result: Result, explained: bool) -> Track:
    if result["finding_features"]:
        return _extend(track, window, "drifting", result)
    if result["finding_status"] == "UNKNOWN":
        # Not knowing never mutes drift that was seen.
        return track if explained or track.condition == "drifting" else _extend(track, window, "unmeasured", result)
    ends_the_run = window.revision == 0 and track.until is not None and window.end > track.until
    return track.model_copy(update={"condition": "recovered"}) if ends_the_run else track


def _extend(track: Track, window: WindowId, condition: Condition, result: Result) -> Track:
    news = {"condition": condition, "features": result["finding_features"], "reason": result.get("reason")}
    if track.since and track.until:
        known = track.since <= window.start < track.until
        if known and (track.condition == condition or (track.condition == "recovered" and window.revision)):
            return track  # a revision of a window that this run already holds
        if track.condition == condition:
            span = {"since": min(track.since, window.start), "until": max(track.until, window.end)}
            return track.model_copy(update=news | span | {"windows": track.windows + 1})
    return track.model_copy(update=news | {"since": window.start, "until": window.end, "windows": 1})
