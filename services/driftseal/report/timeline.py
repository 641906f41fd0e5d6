"""A run of windows: one bar each, marked clean, drifting or unmeasured."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, time

from markupsafe import Markup

from driftseal.contracts.spelling import moment, number, shortened
from driftseal.report.svg import across, caption, element, figure, legend, rule, tooltip
from driftseal.report.words import STATES, State

_TOP = 24  # in pixels from the top
_FLOOR = 112
_MOST_BARS = 400  # past this, neighbours share a bar and the worst of them shows
_MARK_LINES = 3
_LONGEST_MARK = 24
_CUT_BARS = "Hollow, cut short: a large but ordinary change."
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
    ceiling = _ceiling_of_clean(bars)
    highest = max([threshold or 0, *(_shown_value(point, ceiling) for point in bars)])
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
    parts += [_bar(point, name, at * width, width, scale, ceiling) for at, point in enumerate(bars)]
    marked = [(at // step * width, point.mark) for at, point in enumerate(points) if point.mark]
    parts += [_mark(text, left, line % _MARK_LINES) for line, (left, text) in enumerate(marked)]
    parts.append(rule("axis", _FLOOR))
    if threshold is not None:
        level = _FLOOR - threshold * scale
        parts += [rule("threshold", level), _level(f"threshold {number(threshold, 3)}", level)]
    elif highest:
        parts += [rule("edge", _TOP), _level(number(highest, 2), _TOP)]
    parts += _dates(points, len(bars) * width)
    height = _FLOOR + 20
    if any(_is_cut(point, ceiling) for point in bars):
        parts.append(caption(_CUT_BARS, 0, height + 11))
        height += 16
    has_links = any(point.link for point in bars)
    return figure(f"{name}, window by window", height, *parts, has_links=has_links)


def _ceiling_of_clean(points: Sequence[Point]) -> float:
    """A season can move a clean window far, but no clean bar may stand over a drifting one."""
    found = [point.value for point in points if point.state == "drifting" and point.value]
    return min(found, default=math.inf)


def _is_cut(point: Point, ceiling: float) -> bool:
    return point.state == "clean" and (point.value or 0) > ceiling


def _shown_value(point: Point, ceiling: float) -> float:
    return ceiling if _is_cut(point, ceiling) else point.value or 0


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


def _bar(
    point: Point, name: str, left: float, width: float, scale: float, ceiling: float
) -> Markup:
    when = point.label or moment(point.start)
    description = f"{when}: {point.state}"
    if point.value is not None:
        description += f", {name} {number(point.value, 3)}"
    height = max(3.0, _shown_value(point, ceiling) * scale)
    bar = element(
        "rect",
        "ordinary" if _is_cut(point, ceiling) else point.state,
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
    are_whole_days = all(point.start.time() == time.min for point in points)

    def name(point: Point) -> str:
        return point.label or (f"{point.start:%Y-%m-%d}" if are_whole_days else moment(point.start))

    y = _FLOOR + 15
    first = name(points[0])
    last = name(points[-1])
    if filled < 0.99:
        return [caption(first if len(points) == 1 else f"{first} to {last}", 0, y)]
    middle = caption(name(points[len(points) // 2]), 0.5, y, "tick optional")
    return [caption(first, 0, y), middle, caption(last, 1, y)]
