"""A table of history, cut into windows by its times or by a count of rows."""

from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.contracts import limits
from driftseal.contracts.errors import BadInput
from driftseal.contracts.time import format_duration, parse_duration, to_datetime, window_end
from driftseal.rows.cut import window_starts
from driftseal.rows.frame import Frame
from driftseal.rows.times import as_times

_DAY = parse_duration("1d")


@dataclass(frozen=True)
class PastWindow:
    start: datetime
    end: datetime
    rows: NDArray[np.intp]
    first: str  # where it begins and ends, as people read it
    last: str


def read_times(frame: Frame, name: str) -> NDArray[np.int64]:
    frame.require(name)
    times: NDArray[np.int64] = (
        as_times(frame.column(name, "times"), name).cast(pa.int64()).to_numpy()
    )
    return times


def by_time(times: NDArray[np.int64], length: int) -> list[PastWindow]:
    """Empty windows too. One that the table begins or ends within would look like a drop in volume, so it is left."""
    order = np.argsort(times, kind="stable")
    ordered = times[order]
    first, last = window_starts(ordered[[0, -1]], length).tolist()
    if (last - first) // length >= limits.OPEN_WINDOWS:
        span = f"{to_datetime(first):%Y-%m-%d} to {to_datetime(last):%Y-%m-%d}"
        raise BadInput(
            f"{span} is more than {limits.OPEN_WINDOWS:,} windows of {format_duration(length)}"
        )
    gaps = np.diff(np.unique(ordered))
    slack = max(length / 10, 2 * np.median(gaps) if len(gaps) else length)
    edges = [first]
    while edges[-1] <= last:
        edges.append(window_end(edges[-1], length))
    if edges[-1] - ordered[-1] > slack:
        del edges[-1]
    if ordered[0] - first > slack:
        del edges[0]
    bounds = ordered.searchsorted(edges)
    return [
        _timed(start, end, order[low:high])
        for (start, end), (low, high) in zip(pairwise(edges), pairwise(bounds), strict=True)
    ]


def by_count(count: int, size: int, length: int) -> list[PastWindow]:
    """Case rules count time, so each window is given `length`. Rows too few for a last window are left."""
    if not 0 < size <= count or count // size > limits.OPEN_WINDOWS:
        raise BadInput(
            f"{count:,} rows in windows of {size:,} must give from 1 to {limits.OPEN_WINDOWS:,} windows"
        )
    return [
        PastWindow(
            to_datetime(at * length),
            to_datetime((at + 1) * length),
            np.arange(at * size, (at + 1) * size),
            f"row {at * size + 1:,}",
            f"row {(at + 1) * size:,}",
        )
        for at in range(count // size)
    ]


def _timed(start: int, end: int, rows: NDArray[np.intp]) -> PastWindow:
    since, until = to_datetime(start), to_datetime(end)
    if (end - start) % _DAY:
        return PastWindow(since, until, rows, f"{since:%Y-%m-%d %H:%M}", f"{until:%Y-%m-%d %H:%M}")
    return PastWindow(since, until, rows, f"{since:%Y-%m-%d}", f"{to_datetime(end - 1):%Y-%m-%d}")
