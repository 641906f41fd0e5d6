"""A run of windows: one bar each, marked clean, drifting or unmeasured."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from markupsafe import Markup

from driftseal.contracts.spelling import number, shortened
from driftseal.report.svg import across, caption, element, figure, legend, rule, tooltip
from driftseal.report.words import STATES, State

_TOP = 24  # in pixels from the top
_FLOOR = 112
_MOST_BARS = 400  # past this, neighbours share a bar and the worst of them shows
_MARK_LINES = 3
_LONGEST_MARK = 24
_FEWEST_SLOTS = 12  # so that a lone window is a bar and not a wall


@dataclass(frozen=True)
class Point:
    """One window of a timeline."""

    start: datetime
    value: float | None
    state: State
    link: str | None = None
    selected: bool = False
    label: str | None = None  # in place of its start
    mark: str | None = None  # the model revisions that first appear in it


class RevisionMarks:
    """Of windows in order of time. The revisions of the first that has any are not new."""

    def __init__(self) -> None:
        self._seen: set[str] = set()

    def of_next(self, revisions: Collection[str]) -> str | None:
        new = sorted(set(revisions) - self._seen) if self._seen else []
        self._seen.update(revisions)
        return ", ".join(new) or None


def timeline(
    points: Sequence[Point],
    name: str,
    threshold: float | None = None,
    cases: Sequence[tuple[datetime, datetime]] = (),
) -> Markup:
    """`points` are in order of time. Each of `cases` is a start and an end, which are shaded."""
    step = _points_per_bar(points, _MOST_BARS)
    bars = thinned(points, _MOST_BARS)
    width = 1 / max(len(bars), _FEWEST_SLOTS)
    highest = max([threshold or 0, *(point.value or 0 for point in bars)])
    scale = (_FLOOR - _TOP) / (highest or 1)

    has_waiting = any(point.state == "waiting" for point in bars)
    kinds = [kind for kind in STATES if kind != "waiting" or has_waiting]
    parts = [legend(11, *kinds, *(["case"] if cases else []))]
    for since, until in cases:
        held = [at for at, point in enumerate(points) if since <= point.start < until]
        if held:
            first_bar = held[0] // step
            last_bar = held[-1] // step
            parts.append(_column("case", first_bar * width, (last_bar + 1 - first_bar) * width))
    parts += [_bar(point, name, at * width, width, scale) for at, point in enumerate(bars)]
    marked = [(at // step * width, point.mark) for at, point in enumerate(points) if point.mark]
    parts += [_mark(text, left, line % _MARK_LINES) for line, (left, text) in enumerate(marked)]
    parts.append(rule("axis", _FLOOR))
    if threshold is not None:
        level = _FLOOR - threshold * scale
        parts += [rule("threshold", level), _level(f"threshold {number(threshold, 3)}", level)]
    elif highest:
        parts += [rule("edge", _TOP), _level(number(highest, 2), _TOP)]
    parts += _dates(points, len(bars) * width)
    return figure(f"{name}, window by window", _FLOOR + 20, *parts)


def thinned(points: Sequence[Point], most: int) -> list[Point]:
    """No more than `most` points: the worst of each group of neighbours."""
    step = _points_per_bar(points, most)
    return [max(points[at : at + step], key=_badness) for at in range(0, len(points), step)]


def _points_per_bar(points: Sequence[Point], most: int) -> int:
    return max(1, math.ceil(len(points) / most))


def _badness(point: Point) -> tuple[bool, int, float]:
    return point.selected, STATES.index(point.state), point.value or 0


def _level(text: str, y: float) -> Markup:
    """Just above its line, or just below where the legend is in the way."""
    return caption(text, 0, y - 4 if y > _TOP + 10 else y + 12, "tick level")


def _mark(revisions: str, left: float, line: int) -> Markup:
    """A line before the window's bar. Neighbours' names take turns at a few heights."""
    x = across(left)
    stem = element("line", "revision", x1=x, x2=x, y1=_TOP - 4, y2=_FLOOR)
    is_late = left > 0.5
    name = element(
        "text",
        "tick level",
        shortened(revisions, _LONGEST_MARK),
        x=x,
        dx=-4 if is_late else 4,
        y=_TOP + 8 + 13 * line,
        text_anchor="end" if is_late else "start",
    )
    return element("g", "", tooltip(f"Model revision {revisions} first appears"), stem, name)


def _column(kind: str, left: float, width: float) -> Markup:
    height = _FLOOR - _TOP + 4
    return element("rect", kind, x=across(left), y=_TOP - 4, width=across(width), height=height)


def _bar(point: Point, name: str, left: float, width: float, scale: float) -> Markup:
    when = point.label or f"{point.start:%Y-%m-%d %H:%M}"
    description = f"{when}: {point.state}"
    if point.value is not None:
        description += f", {name} {number(point.value, 3)}"
    height = max(3.0, (point.value or 0) * scale)
    bar = element(
        "rect",
        point.state,
        x=across(left + width * 0.1),
        y=_FLOOR - height,
        width=across(width * 0.8),
        height=height,
    )
    tag = "a" if point.link else "g"
    kind = "window selected" if point.selected else "window"
    background = _column("column", left, width)
    return element(tag, kind, tooltip(description), background, bar, href=point.link or "")


def _dates(points: Sequence[Point], filled: float) -> list[Markup]:
    """As many as there is room for. `filled` is the share of the width that has bars."""
    if not points:
        return []
    named = [(0.0, points[0])]
    if filled > 0.99:
        named += [(0.5, points[len(points) // 2]), (1.0, points[-1])]
    elif filled > 0.4:
        named.append((filled, points[-1]))
    are_whole_days = all(point.start.hour == point.start.minute == 0 for point in points)
    form = "%Y-%m-%d" if are_whole_days else "%Y-%m-%d %H:%M"
    captions = []
    for place, point in named:
        captions.append(caption(point.label or point.start.strftime(form), place, _FLOOR + 15))
    return captions
