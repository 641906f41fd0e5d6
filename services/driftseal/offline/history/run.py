"""From a table of history to a baseline and the windows that are judged against it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from driftseal.checks.window import Window
from driftseal.contracts.errors import BadInput
from driftseal.contracts.spelling import counted
from driftseal.contracts.time import format_duration, parse_duration
from driftseal.files import read
from driftseal.files.reference import read_reference
from driftseal.offline.baseline import fit
from driftseal.offline.column_notes import footnotes, require_some_column, unshared_columns
from driftseal.offline.history import spans as cut
from driftseal.offline.history.backtest import Backtest
from driftseal.offline.history.spans import PastWindow
from driftseal.offline.progress import tracked, working
from driftseal.policy import Policy
from driftseal.policy.file import PolicySource, load_policy
from driftseal.rows.frame import Frame
from driftseal.rows.normalise import normalise
from driftseal.suggest import Options
from driftseal.suggest.columns import find_columns
from driftseal.suggest.history import window_length

_COUNTED_WINDOW = "1d"  # what a window of so many rows stands for, when no policy or option says


def backtest(
    history: Any,
    policy: PolicySource | None = None,
    *,
    reference: Any = None,
    reference_windows: int | None = None,
    window: str | None = None,
    rows_per_window: int | None = None,
    segments: Sequence[str] = (),
    exclude: Sequence[str] = (),
    alpha: float | None = None,
    cycle: str | None = None,
    zone: str | None = None,
    **columns: str | None,
) -> Backtest:
    """The cases that a policy would have opened. Other keywords are those of `fit`.

    Without `reference`, the baseline is made from the first `reference_windows` windows (a third of them by default),
    which are then not judged.
    """
    if reference is not None and reference_windows:
        raise BadInput("give a reference or a number of reference windows, not both")
    frames = [] if reference is None else read_reference(reference)
    frame = read(history, like=frames[0] if frames else None)
    if not frame.count:
        raise BadInput("the history has no rows")
    chosen = None if policy is None else load_policy(policy)
    spans, length, time = _cut(
        frame,
        chosen,
        window,
        rows_per_window,
        None if columns.get("time") is None else str(columns["time"]),
    )
    remarks = _left_over(frame, spans)

    if frames:
        origin = counted(sum(part.count for part in frames), "row")
        if (
            rows_per_window
            and chosen is None
            and len(frames) == 1
            and frames[0].count >= 2 * rows_per_window
        ):
            frames = [
                frames[0].take(span.rows)
                for span in cut.by_count(frames[0].count, rows_per_window, length)
            ]
    else:
        early, spans = _split(spans, reference_windows)
        origin = f"the first {counted(len(early), 'window')}, {early[0].first} to {early[-1].last}"
        frames = [frame.take(rows) for rows in _parts(early, timed=time is not None)]
    if time and frames[0].has(time):
        columns["time"] = time
    if chosen is None:
        window = format_duration(length)
    elif chosen.window is None:  # then `window` only cuts the history
        window = None
    shaping: dict[str, Any] = {
        "segments": segments,
        "exclude": exclude,
        "alpha": alpha,
        "cycle": cycle,
        "zone": zone,
    } | columns
    with working("Fitting the baseline"):
        baseline = fit(frames, chosen, window=window, **shaping)
    named = baseline.policy.columns.model_copy(update={"time": time})
    rows = normalise(frame, baseline.policy.layout, named)
    require_some_column(frame, baseline.policy)
    remarks += unshared_columns(frame, frames[0], baseline.policy)

    size = (
        f"{counted(rows_per_window, 'row')} each"
        if rows_per_window
        else f"{format_duration(length)} each, by {time}"
    )
    facts = {"Baseline": origin, "Judged": f"{spans[0].first} to {spans[-1].last}", "Windows": size}
    # Live windows would have been sealed as they ended. History is sealed when it is sent.
    rules = baseline.policy.window
    was_live = bool(time and rules and rules.clock == "wall")
    judged = (
        (
            span,
            baseline.suite.run(Window.whole(rows.take(span.rows), span.end if was_live else None)),
        )
        for span in tracked(spans, "Judging")
    )
    return Backtest(baseline.policy, judged, facts, [*remarks, *footnotes(baseline)])


def _cut(
    frame: Frame, policy: Policy | None, window: str | None, size: int | None, time: str | None
) -> tuple[list[PastWindow], int, str | None]:
    """The windows, their length, and the column of times that cut them."""
    Options(window=window).require_sound(frame)
    length = (
        policy.window.length
        if policy and policy.window
        else parse_duration(window)
        if window
        else None
    )
    if size is not None:
        if time:
            raise BadInput("give a time column or a number of rows for each window, not both")
        length = length or parse_duration(_COUNTED_WINDOW)
        return cut.by_count(frame.count, size, length), length, None
    time = time or (policy and policy.columns.time) or find_columns([frame], {}, ())[0].time
    if not time:
        raise BadInput(
            "no column is clearly the event time: give --time COLUMN, or --rows-per-window N"
        )
    times = cut.read_times(frame, time)
    length = length or parse_duration(window_length(times))
    if not (spans := cut.by_time(times, length)):
        raise BadInput(
            f"the history holds no whole window of {format_duration(length)}: give a shorter --window"
        )
    return spans, length, time


def _split(spans: list[PastWindow], count: int | None) -> tuple[list[PastWindow], list[PastWindow]]:
    count = max(1, len(spans) // 3) if count is None else count
    if not 0 < count < len(spans):
        raise BadInput(
            f"the history has {counted(len(spans), 'whole window')}, too few to make a baseline from {count:,} and "
            "judge the rest: give shorter windows, or a --reference"
        )
    return spans[:count], spans[count:]


def _parts(early: list[PastWindow], timed: bool) -> list[np.ndarray]:
    """Times tell a reference's windows apart; without them each window is a table of its own."""
    return (
        [np.concatenate([span.rows for span in early])] if timed else [span.rows for span in early]
    )


def _left_over(frame: Frame, spans: list[PastWindow]) -> list[str]:
    left = frame.count - sum(len(span.rows) for span in spans)
    return (
        [f"Not judged: {counted(left, 'row')} in an unfinished first or last window."]
        if left
        else []
    )
