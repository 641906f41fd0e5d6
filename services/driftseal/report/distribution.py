"""One feature's reference and live distributions, overlaid."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from markupsafe import Markup

from driftseal.checks.result import Chart
from driftseal.contracts.names import REST
from driftseal.contracts.spelling import category, counted, distinct_numbers, percent, shares
from driftseal.report import labels
from driftseal.report.svg import across, caption, element, figure, legend, rule, tooltip

# In pixels from the top
_LEGEND_LINE = 11
_TOP = 24
_FLOOR = 128

_TOWERS = 5  # a bin with this many times the rows of any other is cut, or it would hide them
_CUT_HEIGHT = 1.3  # times the tallest of the others
_FEW_WHOLE_NUMBERS = 8  # bins of fractions are never so few

# A row has its name, then its bars, then its two shares. A long name takes a line above them.
_ROW_HEIGHT = 20
_NAME_HEIGHT = 16
_MOST_ROWS = 8
_NARROWEST_CHART = 300  # in pixels
_WIDEST_NAME_BESIDE = 110
_BARS_END = 0.66


class BarRow(NamedTuple):
    """One kind of value, with its share of each side."""

    name: str
    before: float
    after: float
    description: str = ""


class Sides(NamedTuple):
    """What a chart's two sides are called."""

    reference: str
    live: str


_USUAL_SIDES = Sides("reference", "live")


def distribution(
    chart: Chart, name: str, gap: BarRow | None = None, sides: Sides = _USUAL_SIDES
) -> Markup:
    """`chart` is one of a result's `charts`. Sides are drawn as shares, so sizes may differ.

    `gap` is a change in the missing or invalid values, for which a histogram has no bin.
    """
    label = f"{name}: {sides.reference} and {sides.live} distributions"
    if "edges" not in chart:
        return _bars(chart, label, sides)
    if gap is None:
        return _histogram(chart, label, sides, [_legend(sides)])
    present = BarRow("(the rest)", 1 - gap.before, 1 - gap.after)
    gap_chart = _rows([gap, present], f"{name}: {gap.name} values", sides, "")
    heading = [caption("usable values", 0, _LEGEND_LINE)]
    return gap_chart + _histogram(chart, label, sides, heading)


def _histogram(chart: Chart, label: str, sides: Sides, heading: list[Markup]) -> Markup:
    edges = distinct_numbers(chart["edges"])
    before = shares(chart["reference"])
    after = shares(chart["live"])
    *_, second, tallest = sorted(map(max, before, after))
    is_cut = 0 < _TOWERS * second < tallest and _is_tallest_steady(before, after)
    top = _CUT_HEIGHT * second if is_cut else tallest
    width = 1 / len(before)
    scale = (_FLOOR - _TOP) / (top or 1)

    def bar(kind: str, at: int, share: float, inset: float) -> Markup:
        height = max(1.0, min(share, top) * scale) if share else 0
        left = across((at + inset) * width)
        span = across((1 - 2 * inset) * width)
        return element("rect", kind, x=left, y=_FLOOR - height, width=span, height=height)

    remark = f"tallest bar {percent(tallest)}" + (", cut" if is_cut else "")
    parts = [*heading, caption(remark, 1, _LEGEND_LINE)]
    for at, name in enumerate(bin_names(chart["edges"])):
        reference = bar("reference", at, before[at], inset=0.04)
        live = bar("live", at, after[at], inset=0.27)
        description = tooltip(_counts(chart, at, name, sides))
        parts.append(element("g", "", description, reference, live))
    if is_cut:
        parts.append(rule("cut", _TOP + 10))
    names = _names_of_bins if is_of_few_whole_numbers(chart["edges"]) else _names_of_edges
    return figure(label, _FLOOR + 20, *parts, *_axis(width), *names(edges, width))


def bin_names(edges: Sequence[float]) -> list[str]:
    spelled = distinct_numbers(edges)
    if is_of_few_whole_numbers(edges):
        return [f"under {spelled[0]}", *spelled[:-1], f"over {spelled[-1]}"]
    inner = [f"{low} to {high}" for low, high in pairwise(spelled)] or spelled
    return [f"under {spelled[0]}", *inner, f"over {spelled[-1]}"]


def _is_tallest_steady(before: list[float], after: list[float]) -> bool:
    """Whether the tallest bin is much the same on both sides, so that the news is elsewhere."""
    both = max(zip(before, after, strict=True), key=max)
    return min(both) > max(both) / 2


def is_of_few_whole_numbers(edges: Sequence[float]) -> bool:
    are_consecutive = all(high - low == 1 and low % 1 == 0 for low, high in pairwise(edges))
    return are_consecutive and 2 < len(edges) <= _FEW_WHOLE_NUMBERS + 1


def _axis(bin_width: float) -> list[Markup]:
    """It marks off the bins that lie beyond the edges."""
    sides = across(bin_width), across(1 - bin_width)
    marks = [element("line", "edge", x1=x, x2=x, y1=_TOP, y2=_FLOOR + 4) for x in sides]
    return [rule("axis", _FLOOR), *marks]


def _names_of_edges(edges: list[str], bin_width: float) -> list[Markup]:
    """The first, middle and last."""
    last = len(edges) - 1
    return [
        caption(edges[at], (at + 1) * bin_width if last else 0.5, _FLOOR + 15)
        for at in sorted({0, last // 2, last})
    ]


def _names_of_bins(edges: list[str], bin_width: float) -> list[Markup]:
    """Each whole number stands under its own bar."""
    names = ["less", *edges[:-1], "more"]
    return [caption(name, (at + 0.5) * bin_width, _FLOOR + 15) for at, name in enumerate(names)]


def _bars(chart: Chart, label: str, sides: Sides) -> Markup:
    before = shares(chart["reference"])
    after = shares(chart["live"])
    most_moved_first = sorted(range(len(before)), key=lambda at: -abs(after[at] - before[at]))
    rows = []
    for at in sorted(most_moved_first[:_MOST_ROWS], key=lambda at: -before[at]):
        name = category(chart["categories"][at])
        rows.append(BarRow(name, before[at], after[at], _counts(chart, at, name, sides)))
    if len(rows) == len(before):
        return _rows(rows, label, sides, "")
    if REST in chart["categories"]:  # a rarer value among those may have moved more
        return _rows(rows, label, sides, f"{len(rows)} of the commonest")
    return _rows(rows, label, sides, f"the {len(rows)} that moved most")


def _rows(rows: list[BarRow], label: str, sides: Sides, remark: str) -> Markup:
    names = labels.fitted([row.name for row in rows], _NARROWEST_CHART)
    widest = max(map(labels.width, names), default=0)
    is_stacked = widest > _WIDEST_NAME_BESIDE
    left = 0 if is_stacked else (widest + 8) / _NARROWEST_CHART
    drop = _NAME_HEIGHT if is_stacked else 0
    largest = max((max(row.before, row.after) for row in rows), default=0)
    scale = (_BARS_END - left) / (largest or 1)

    def bar(kind: str, top: int, share: float, height: int) -> Markup:
        width = max(0.003, share * scale) if share else 0
        y = top + drop + (_ROW_HEIGHT - height) / 2
        return element("rect", kind, x=across(left), y=y, width=across(width), height=height)

    def drawn(row: BarRow, name: str, top: int) -> Markup:
        return element(
            "g",
            "",
            tooltip(row.description or row.name),
            caption(name, 0, top + 14, "name"),
            bar("reference", top, row.before, height=16),
            bar("live", top, row.after, height=7),
            caption(f"{percent(row.before)} → {percent(row.after)}", 1, top + drop + 14),
        )

    pitch = _ROW_HEIGHT + drop
    parts = [drawn(row, names[at], _TOP + at * pitch) for at, row in enumerate(rows)]
    if remark:
        parts.append(caption(remark, 1, _LEGEND_LINE))
    return figure(label, _TOP + len(rows) * pitch + 2, _legend(sides), *parts)


def _legend(sides: Sides) -> Markup:
    return legend(_LEGEND_LINE, *sides._fields, names=sides)


def _counts(chart: Chart, at: int, name: str, sides: Sides) -> str:
    reference = counted(chart["reference"][at], "row")
    return f"{name}: {reference} ({sides.reference}), {chart['live'][at]:,} ({sides.live})"
