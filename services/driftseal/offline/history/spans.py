"""A table of history, cut into windows by its times or by a count of rows."""

from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.contracts import limits
from driftseal.contracts.errors import BadInput
from driftseal.contracts.time import DAY, format_duration, to_datetime, window_end
from driftseal.rows.cut import window_starts
from driftseal.rows.frame import Frame
from driftseal.rows.times import as_times


@dataclass(frozen=True)
class PastWindow:
    """One window of a history."""

    start: datetime
    end: datetime
    rows: NDArray[np.intp]  # their places in the table
    first: str  # where it begins and ends, as people read it
    last: str


def read_times(frame: Frame, name: str) -> NDArray[np.int64]:
    """The column as instants. Raises `BadInput` if it is absent, or holds other things."""
    frame.require(name)
    timestamps = as_times(frame.column(name, "times"), name)
    times: NDArray[np.int64] = timestamps.cast(pa.int64()).to_numpy()
    return times


def by_time(times: NDArray[np.int64], length: int) -> list[PastWindow]:
    """Every whole window, even an empty one. Raises `BadInput` if there are too many."""
    order = np.argsort(times, kind="stable")
    ordered = times[order]
    edges = _edges(ordered, length)
    bounds = ordered.searchsorted(edges)
    spans = []
    for (start, end), (low, high) in zip(pairwise(edges), pairwise(bounds), strict=True):
        spans.append(_timed(start, end, order[low:high]))
    return spans


def by_count(count: int, size: int, length: int) -> list[PastWindow]:
    """Windows of `size` rows, without any rows left over. Raises `BadInput` for none or too many.

    The alarm budget is in time, so each window is taken to last for `length`.
    """
    if not 0 < size <= count or count // size > limits.OPEN_WINDOWS:
        raise BadInput(
            f"{count:,} rows in windows of {size:,} must give "
            f"from 1 to {limits.OPEN_WINDOWS:,} windows"
        )
    return [
        PastWindow(
            start=to_datetime(at * length),
            end=to_datetime((at + 1) * length),
            rows=np.arange(at * size, (at + 1) * size),
            first=f"row {at * size + 1:,}",
            last=f"row {(at + 1) * size:,}",
        )
        for at in range(count // size)
    ]


def _edges(ordered: NDArray[np.int64], length: int) -> list[int]:
    """The start of each whole window, and then the end of the last."""
    first, last = window_starts(ordered[[0, -1]], length).tolist()
    if (last - first) // length >= limits.OPEN_WINDOWS:
        span = f"{to_datetime(first):%Y-%m-%d} to {to_datetime(last):%Y-%m-%d}"
        raise BadInput(
            f"{span} is more than {limits.OPEN_WINDOWS:,} windows of {format_duration(length)}"
        )
    edges = [first]
    while edges[-1] <= last:
        edges.append(window_end(edges[-1], length))

    # A window that the table begins or ends within would look like a drop in volume.
    gaps = np.diff(np.unique(ordered))
    longest_usual_gap = 2 * np.median(gaps) if len(gaps) else length
    slack = max(length / 10, longest_usual_gap)
    if edges[-1] - ordered[-1] > slack:
        del edges[-1]
    if ordered[0] - first > slack:
        del edges[0]
    return edges


def _timed(start: int, end: int, rows: NDArray[np.intp]) -> PastWindow:
    since = to_datetime(start)
    until = to_datetime(end)
    if (end - start) % DAY:
        return PastWindow(since, until, rows, f"{since:%Y-%m-%d %H:%M}", f"{until:%Y-%m-%d %H:%M}")
    last_day = to_datetime(end - 1)
    return PastWindow(since, until, rows, f"{since:%Y-%m-%d}", f"{last_day:%Y-%m-%d}")
