"""Lanes that run along an axis: its dates, the traffic, and labels such as the model's revision."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

from driftseal.contracts.spelling import counted
from driftseal.report.axis import Axis
from driftseal.report.svg import across, element, figure

Floats = NDArray[np.float64]

_LABELS_HEIGHT = 20
_TRAFFIC_HEIGHT = 36
_LAST_NAMED_TICK = 0.93  # as a share of the width


class CellTraffic(NamedTuple):
    """For each cell."""

    windows: NDArray[np.int64]
    gaps: NDArray[np.int64]  # windows in which some check gave no verdict
    stored: NDArray[np.int64]  # rows
    missed: NDArray[np.int64]


class LabelledCells(NamedTuple):
    """Cells with one label."""

    first: int
    end: int
    label: str


def dates(axis: Axis) -> Markup:
    parts = []
    for at, (share, name) in enumerate(axis.ticks()):
        x = across(share)
        parts.append(element("line", "axis", x1=x, x2=x, y1=2, y2=18))
        if share < _LAST_NAMED_TICK:
            kind = "tick optional" if at % 2 else "tick"
            parts.append(element("text", kind, name, x=x, dx=4, y=12))
    return figure("Times, in UTC", 18, *parts)


def traffic_lane(traffic: CellTraffic) -> Markup:
    """Rows in a window, with a mark on each cell that has a gap."""
    windows = np.where(traffic.windows, traffic.windows, np.nan)
    stored = traffic.stored / windows
    highest = np.nanmax(stored, initial=1)
    tops = _TRAFFIC_HEIGHT * (1 - stored / highest)
    floor = np.full(len(stored), float(_TRAFFIC_HEIGHT))
    gap_tops = np.where(traffic.gaps, _TRAFFIC_HEIGHT - 5.0, np.nan)
    says = [_traffic_in_words(*cell) for cell in np.transpose(traffic).tolist()]
    marks = band("reference", tops, floor), band("gap", gap_tops, floor)
    return figure("Rows in each window", _TRAFFIC_HEIGHT, stretched(_TRAFFIC_HEIGHT, says, *marks))


def runs(labels: Sequence[str]) -> list[LabelledCells]:
    """A cell without a label ends no run, since nothing is known to have changed."""
    labelled = [(cell, label) for cell, label in enumerate(labels) if label]
    found = []
    for label, own in groupby(labelled, key=lambda pair: pair[1]):
        cells = [cell for cell, _ in own]
        found.append(LabelledCells(cells[0], cells[-1] + 1, label))
    return found


def label_lane(name: str, labelled: Sequence[LabelledCells], cells: int) -> Markup:
    """Each run is a picture of its own, which cuts its label to fit."""
    parts = []
    for at, run in enumerate(labelled):
        shade = "run other" if at % 2 else "run"
        box = element("rect", shade, width="100%", height="100%", data_says=run.label)
        text = element("text", "name", run.label, x=6, y=14)
        left = across(run.first / cells)
        width = across((run.end - run.first) / cells)
        parts.append(element("svg", "clipped", box, text, x=left, width=width))
    label = f"{name}: {', then '.join(run.label for run in labelled)}"
    return figure(label, _LABELS_HEIGHT, *parts)


def changes(all_runs: Sequence[Sequence[LabelledCells]], cells: int) -> Markup:
    """A line through all lanes wherever a label changes."""
    places = sorted({run.first for own in all_runs for run in own[1:]})
    lines = [
        element("line", "revision", x1=x, x2=x, y1=0, y2="100%")
        for x in (across(place / cells) for place in places)
    ]
    return element("svg", "changes", *lines, aria_hidden="true")


def stretched(height: float, says: Sequence[str], *marks: Markup) -> Markup:
    """Marks that are placed by cells across and pixels down. Each cell says something if asked."""
    columns = "".join(
        f'<path data-says="{Markup.escape(text)}" d="M{cell} 0h1V{height}h-1z"/>'
        for cell, text in enumerate(says)
        if text
    )
    return element(
        "svg",
        "",
        *marks,
        element("g", "column", Markup(columns)),
        viewBox=f"0 0 {len(says)} {height}",
        preserveAspectRatio="none",
        height=height,
    )


def band(kind: str, tops: Floats, bottoms: Floats) -> Markup:
    """Fills each cell between two heights. NaN leaves it empty."""
    heights = zip(tops.tolist(), bottoms.tolist(), strict=True)
    outline = ""
    first = 0
    for (top, bottom), own in groupby(heights):
        length = len(list(own))
        if not np.isnan(top + bottom):
            outline += f"M{first} {top:.1f}h{length}V{bottom:.1f}h-{length}z"
        first += length
    return element("path", kind, d=outline)


def steps(kind: str, heights: Floats) -> Markup:
    """A line that is level in each cell, and is broken at NaN."""
    outline = ""
    is_drawing = False
    for cell, height in enumerate(heights.tolist()):
        has_value = not np.isnan(height)
        if has_value:
            outline += f"V{height:.1f}h1" if is_drawing else f"M{cell} {height:.1f}h1"
        is_drawing = has_value
    return element("path", f"steps {kind}", d=outline)


def _traffic_in_words(windows: int, gaps: int, stored: int, missed: int) -> str:
    if not windows:
        return ""
    words = f"{counted(stored, 'row')} in {counted(windows, 'window')}"
    if missed:
        words += f"; {missed:,} lost, rejected or too late"
    if gaps:
        words += f"; {counted(gaps, 'window')} without a full verdict"
    return words
