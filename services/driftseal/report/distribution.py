"""One feature's reference and live distributions, overlaid."""

from itertools import pairwise

from markupsafe import Markup

from driftseal.checks.result import Chart
from driftseal.contracts.spelling import (
    category,
    counted,
    distinct_numbers,
    percent,
    shares,
    shortened,
)
from driftseal.report.svg import across, caption, element, figure, legend, rule, tooltip

# In pixels from the top
_LEGEND_LINE = 11
_TOP = 24
_FLOOR = 128

# A category's row has its name, then its bars, then its two shares.
_ROW_HEIGHT = 20
_MOST_ROWS = 8
_LONGEST_NAME = 17
_LETTER_WIDTH = 0.022  # as a share of the chart's width
_BARS_END = 0.7


def distribution(chart: Chart, name: str) -> Markup:
    """`chart` is one of a result's `charts`. Sides are drawn as shares, so sizes may differ."""
    label = f"{name}: reference and live distributions"
    return _histogram(chart, label) if "edges" in chart else _bars(chart, label)


def _histogram(chart: Chart, label: str) -> Markup:
    edges = distinct_numbers(chart["edges"])
    before = shares(chart["reference"])
    after = shares(chart["live"])
    tallest = max(before + after)
    width = 1 / len(before)
    scale = (_FLOOR - _TOP) / (tallest or 1)

    def bar(kind: str, at: int, share: float, inset: float) -> Markup:
        height = max(1.0, share * scale) if share else 0
        left = across((at + inset) * width)
        span = across((1 - 2 * inset) * width)
        return element("rect", kind, x=left, y=_FLOOR - height, width=span, height=height)

    parts = [_legend(), caption(f"tallest bar {percent(tallest)}", 1, _LEGEND_LINE)]
    inner = [f"{low} to {high}" for low, high in pairwise(edges)] or edges
    for at, name in enumerate([f"under {edges[0]}", *inner, f"over {edges[-1]}"]):
        reference = bar("reference", at, before[at], inset=0.04)
        live = bar("live", at, after[at], inset=0.27)
        parts.append(element("g", "", _tooltip(chart, at, name), reference, live))
    return figure(label, _FLOOR + 20, *parts, *_axis(edges, width))


def _axis(edges: list[str], bin_width: float) -> list[Markup]:
    """It names the first, middle and last edges, and marks off the bins that lie beyond them."""
    parts = [rule("axis", _FLOOR)]
    last = len(edges) - 1
    for at in sorted({0, last // 2, last}):
        place = (at + 1) * bin_width if last else 0.5
        parts.append(caption(edges[at], place, _FLOOR + 15))
    for x in (across(bin_width), across(1 - bin_width)):
        parts.append(element("line", "edge", x1=x, x2=x, y1=_TOP, y2=_FLOOR + 4))
    return parts


def _bars(chart: Chart, label: str) -> Markup:
    before = shares(chart["reference"])
    after = shares(chart["live"])
    most_moved_first = sorted(range(len(before)), key=lambda at: -abs(after[at] - before[at]))
    shown = sorted(most_moved_first[:_MOST_ROWS], key=lambda at: -before[at])
    names = {at: category(chart["categories"][at]) for at in shown}
    longest_name = max(map(len, names.values()), default=0)
    left = _LETTER_WIDTH * (2 + min(_LONGEST_NAME, longest_name))
    largest = max((max(before[at], after[at]) for at in shown), default=0)
    scale = (_BARS_END - left) / (largest or 1)

    def bar(kind: str, top: int, share: float, height: int) -> Markup:
        width = max(0.003, share * scale) if share else 0
        y = top + (_ROW_HEIGHT - height) / 2
        return element("rect", kind, x=across(left), y=y, width=across(width), height=height)

    def row(at: int, top: int) -> Markup:
        return element(
            "g",
            "",
            _tooltip(chart, at, names[at]),
            caption(shortened(names[at], _LONGEST_NAME), 0, top + 14, "name"),
            bar("reference", top, before[at], height=16),
            bar("live", top, after[at], height=7),
            caption(f"{percent(before[at])} → {percent(after[at])}", 1, top + 14),
        )

    parts = [row(at, _TOP + place * _ROW_HEIGHT) for place, at in enumerate(shown)]
    if len(shown) < len(before):
        parts.append(caption(f"the {len(shown)} that moved most", 1, _LEGEND_LINE))
    return figure(label, _TOP + len(shown) * _ROW_HEIGHT + 2, _legend(), *parts)


def _legend() -> Markup:
    return legend(_LEGEND_LINE, "reference", "live")


def _tooltip(chart: Chart, at: int, name: str) -> Markup:
    reference = counted(chart["reference"][at], "row")
    return tooltip(f"{name}: {reference} in the reference, {chart['live'][at]:,} live")
