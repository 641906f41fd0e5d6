"""A run of windows: one bar each, marked clean, drifting or unmeasured."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from markupsafe import Markup

from driftseal.contracts.spelling import number
from driftseal.report.svg import across, caption, element, figure, legend, rule, tooltip
from driftseal.report.words import STATES, State

_TOP, _FLOOR = 24, 112
_MOST_BARS = 400  # past this, neighbours share a bar and the worst of them shows
_FEWEST_SLOTS = 12  # so that a lone window is a bar and not a wall


@dataclass(frozen=True)
class Point:
    start: datetime
    value: float | None
    state: State
    link: str | None = None
    selected: bool = False
    label: str | None = None  # in place of its start


def timeline(
    points: Sequence[Point],
    name: str,
    threshold: float | None = None,
    cases: Sequence[tuple[datetime, datetime]] = (),
) -> Markup:
    """`points` are in order of time. Each of `cases` shades the windows from its start until its end."""
    step = -(-len(points) // _MOST_BARS) or 1
    bars = thinned(points, _MOST_BARS)
    width = 1 / max(len(bars), _FEWEST_SLOTS)
    highest = max([threshold or 0, *(point.value or 0 for point in bars)])
    scale = (_FLOOR - _TOP) / (highest or 1)

    parts = [
        legend(11, *((state, state) for state in STATES), *([("case", "case")] if cases else []))
    ]
    for since, until in cases:
        if held := [at // step for at, point in enumerate(points) if since <= point.start < until]:
            parts.append(_column("case", held[0] * width, (held[-1] + 1 - held[0]) * width))
    parts += [_bar(point, name, at * width, width, scale) for at, point in enumerate(bars)]
    parts.append(rule("axis", _FLOOR))
    if threshold is not None:
        level = _FLOOR - threshold * scale
        parts += [rule("threshold", level), _level(f"threshold {number(threshold, 3)}", level)]
    elif highest:
        parts += [rule("edge", _TOP), _level(number(highest, 2), _TOP)]
    parts += _dates(points, len(bars) * width)
    return figure(f"{name}, window by window", _FLOOR + 20, *parts)


def thinned(points: Sequence[Point], most: int) -> list[Point]:
    step = -(-len(points) // most) or 1
    return [max(points[at : at + step], key=_badness) for at in range(0, len(points), step)]


def _badness(point: Point) -> tuple[bool, int, float]:
    return point.selected, STATES.index(point.state), point.value or 0


def _level(text: str, y: float) -> Markup:
    """Just above its line, or just below where the legend is in the way."""
    return caption(text, 0, y - 4 if y > _TOP + 10 else y + 12, "tick level")


def _column(kind: str, left: float, width: float) -> Markup:
    return element(
        "rect", kind, x=across(left), y=_TOP - 4, width=across(width), height=_FLOOR - _TOP + 4
    )


def _bar(point: Point, name: str, left: float, width: float, scale: float) -> Markup:
    height = max(3.0, (point.value or 0) * scale)
    value = "" if point.value is None else f", {name} {number(point.value, 3)}"
    return element(
        "a" if point.link else "g",
        "window selected" if point.selected else "window",
        tooltip(f"{point.label or format(point.start, '%Y-%m-%d %H:%M')}: {point.state}{value}"),
        _column("column", left, width),
        element(
            "rect",
            point.state,
            x=across(left + width * 0.1),
            y=_FLOOR - height,
            width=across(width * 0.8),
            height=height,
        ),
        href=point.link or "",
    )


def _dates(points: Sequence[Point], span: float) -> list[Markup]:
    if not points:
        return []
    whole_days = all((point.start.hour, point.start.minute) == (0, 0) for point in points)
    form = "%Y-%m-%d" if whole_days else "%Y-%m-%d %H:%M"
    places = {0.0: 0} | (
        {0.5: len(points) // 2, 1.0: -1} if span > 0.99 else {span: -1} if span > 0.4 else {}
    )
    return [
        caption(points[at].label or points[at].start.strftime(form), share, _FLOOR + 15)
        for share, at in places.items()
    ]
