"""From a table of history to a baseline and the windows that are judged against it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import takewhile
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.checks.result import Result
from driftseal.checks.window import Window
from driftseal.contracts.errors import BadInput
from driftseal.contracts.spelling import counted
from driftseal.contracts.time import format_duration, parse_duration
from driftseal.files import read
from driftseal.files.reference import read_reference
from driftseal.offline.baseline import Baseline, fit
from driftseal.offline.column_notes import footnotes, require_some_column, unshared_columns
from driftseal.offline.history.backtest import Backtest
from driftseal.offline.history.spans import PastWindow, by_count, by_time, read_times
from driftseal.offline.history.thin_windows import count_thin, longer_window
from driftseal.offline.progress import tracked, working
from driftseal.policy import Policy
from driftseal.policy.file import PolicySource, load_policy
from driftseal.policy.past import Carried, carried_of
from driftseal.rows.frame import Frame
from driftseal.rows.normalise import normalise
from driftseal.suggest import Options
from driftseal.suggest.columns import find_columns
from driftseal.suggest.history import window_length

_COUNTED_WINDOW = "1d"  # what a window of so many rows stands for, when no policy or option says


@dataclass(frozen=True)
class _Cut:
    """A history in windows. The time column and its values are None if rows were counted."""

    spans: list[PastWindow]
    length: int
    time: str | None = None
    times: NDArray[np.int64] | None = None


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
    **columns: Any,
) -> Backtest:
    """The cases that a policy would have opened. Other keywords are those of `fit`.

    Without `reference`, the baseline is made from the first `reference_windows` windows (a third
    of them by default), which are then not judged. Raises `BadInput` or `BadPolicy`.
    """
    if reference is not None and reference_windows:
        raise BadInput("give a reference or a number of reference windows, not both")
    frames = [] if reference is None else read_reference(reference)
    frame = read(history, like=frames[0] if frames else None)
    if not frame.count:
        raise BadInput("the history has no rows")
    given = None if policy is None else load_policy(policy)
    time = None if columns.get("time") is None else str(columns["time"])
    cut = _cut(frame, frames, given, window, rows_per_window, time, cycle)

    spans = cut.spans
    if frames:
        origin = counted(sum(part.count for part in frames), "row")
        if rows_per_window and given is None:
            frames = _in_windows(frames, rows_per_window, cut.length)
    else:
        early, spans = _split(spans, reference_windows)
        origin = f"the first {counted(len(early), 'window')}, {early[0].first} to {early[-1].last}"
        frames = _as_reference(frame, early, has_times=cut.time is not None)

    if cut.time:
        columns["time"] = cut.time if frames[0].has(cut.time) else None
    if given is None:
        window = format_duration(cut.length)
    elif given.window is None:  # then `window` only cuts the history
        window = None
    with working("Fitting the baseline"):
        baseline = fit(
            frames,
            given,
            window=window,
            segments=segments,
            exclude=exclude,
            alpha=alpha,
            cycle=cycle,
            zone=zone,
            **columns,
        )

    named = baseline.policy.columns.model_copy(update={"time": cut.time})
    rows = normalise(frame, baseline.policy.layout, named)
    require_some_column(frame, baseline.policy)
    facts = {
        "Baseline": origin,
        "Judged": f"{spans[0].first} to {spans[-1].last}",
        "Windows": _size_in_words(cut),
    }
    notes = [
        *_left_over(frame, cut.spans),
        *unshared_columns(frame, frames[0], baseline.policy),
        *footnotes(baseline),
    ]
    judged = _judge(baseline, rows, spans, has_times=cut.time is not None)
    past = Backtest(baseline.policy, judged, facts, notes)
    past.footnotes += _thin_windows(cut, spans, past.rows_needed, given)
    return past


def _cut(
    frame: Frame,
    reference: list[Frame],
    policy: Policy | None,
    window: str | None,
    size: int | None,
    time: str | None,
    cycle: str | None,
) -> _Cut:
    """Into windows of `size` rows if that is given, and otherwise by time."""
    Options(window=window).require_sound(frame)
    length = None
    if policy and policy.window:
        length = policy.window.length
    elif window:
        length = parse_duration(window)

    if size is not None:
        if time:
            raise BadInput("give a time column or a number of rows for each window, not both")
        length = length or parse_duration(_COUNTED_WINDOW)
        return _Cut(by_count(frame.count, size, length), length)

    time = time or _time_column(frame, policy)
    times = read_times(frame, time)
    if length is None:  # by the reference where it can tell, so that an outage does not decide it
        has_times = len(reference) == 1 and reference[0].has(time)
        usual_times = read_times(reference[0], time) if has_times else times
        length = parse_duration(window_length(usual_times, cycle))
    spans = by_time(times, length)
    if not spans:
        duration = format_duration(length)
        raise BadInput(f"the history holds no whole window of {duration}: give a shorter --window")
    return _Cut(spans, length, time, times)


def _time_column(frame: Frame, policy: Policy | None) -> str:
    if policy and policy.columns.time:
        return policy.columns.time
    guessed = find_columns([frame], {}, ())[0]
    if not guessed.time:
        raise BadInput(
            "no column is clearly the event time: give --time COLUMN, or --rows-per-window N"
        )
    return guessed.time


def _split(spans: list[PastWindow], count: int | None) -> tuple[list[PastWindow], list[PastWindow]]:
    """The windows that make the baseline, and those that are judged."""
    if count is None:
        count = max(1, len(spans) // 3)
    if not 0 < count < len(spans):
        raise BadInput(
            f"the history has {counted(len(spans), 'whole window')}, too few to make a baseline "
            f"from {count:,} and judge the rest: give shorter windows, or a --reference"
        )
    return spans[:count], spans[count:]


def _as_reference(frame: Frame, early: list[PastWindow], has_times: bool) -> list[Frame]:
    """Times tell a reference's windows apart. Without them, each window is a table of its own."""
    if has_times:
        return [frame.take(np.concatenate([span.rows for span in early]))]
    return [frame.take(span.rows) for span in early]


def _in_windows(frames: list[Frame], size: int, length: int) -> list[Frame]:
    """A reference of one long table is cut as the history is, so that it shows ordinary windows."""
    table = frames[0]
    if len(frames) > 1 or table.count < 2 * size:
        return frames
    return [table.take(span.rows) for span in by_count(table.count, size, length)]


def _judge(
    baseline: Baseline, rows: pa.Table, spans: list[PastWindow], has_times: bool
) -> Iterator[tuple[PastWindow, list[Result]]]:
    # Live windows would have been sealed as they ended. History is sealed when it is sent.
    rules = baseline.policy.window
    was_live = has_times and rules is not None and rules.clock == "wall"
    past = _JudgedSoFar(rows)
    for span in tracked(spans, "Judging"):
        sealed_at = span.end if was_live else None
        window = Window.whole(rows.take(span.rows), sealed_at)
        window = replace(window, start=span.start, end=span.end, is_first=not past.spans)
        results = baseline.suite.run(window, past)
        past.spans.append(span)
        past.carried = carried_of(results)
        yield span, results


class _JudgedSoFar:
    """The `Past` of the next window."""

    def __init__(self, rows: pa.Table) -> None:
        self._rows = rows
        self.spans: list[PastWindow] = []
        self.carried: Carried = {}

    def rows_since(self, start: datetime) -> Iterator[pa.Table]:
        for span in takewhile(lambda span: span.start >= start, reversed(self.spans)):
            yield Window.whole(self._rows.take(span.rows)).rows


def _size_in_words(cut: _Cut) -> str:
    if cut.time:
        return f"{format_duration(cut.length)} each, by the column {cut.time}"
    return f"{counted(len(cut.spans[0].rows), 'row')} each"


def _left_over(frame: Frame, spans: list[PastWindow]) -> list[str]:
    left = frame.count - sum(len(span.rows) for span in spans)
    if not left:
        return []
    return [f"Not judged: {counted(left, 'row')} in an unfinished first or last window."]


def _thin_windows(
    cut: _Cut, judged: list[PastWindow], needed: int, given: Policy | None
) -> list[str]:
    """A note that names a longer window, if many have too few rows for a verdict."""
    thin = count_thin(judged, needed)
    if not thin:
        return []
    windows = counted(len(judged), "window")
    note = f"{thin:,} of {windows} had fewer than the {counted(needed, 'row')} needed."
    if cut.times is None:
        return [f"{note} Try --rows-per-window {needed} or more."]
    longer = longer_window(cut.times, cut.length, needed)
    if longer is None:
        return [f"{note} Try longer windows, with more history."]
    if given and given.window:
        return [f'{note} Try length = "{longer}" under [window] in the policy.']
    return [f"{note} Try --window {longer}."]
