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

_TOP, _FLOOR = 24, 128
_ROW, _MOST_ROWS = 20, 8
_LONGEST_NAME, _LETTER, _BARS_END = (
    17,
    0.022,
    0.7,
)  # the name is left of the bars, and the two shares are right
_LEGEND = (("reference", "reference"), ("live", "live"))


def distribution(chart: Chart, name: str) -> Markup:
    """`chart` is one entry of a result's `charts`. Each side is drawn as shares, so sizes need not match."""
    label = f"{name}: reference and live distributions"
    return _histogram(chart, label) if "edges" in chart else _bars(chart, label)


def _histogram(chart: Chart, label: str) -> Markup:
    edges, before, after = (
        distinct_numbers(chart["edges"]),
        shares(chart["reference"]),
        shares(chart["live"]),
    )
    inner = [f"{low} to {high}" for low, high in pairwise(edges)] or edges
    width, scale = 1 / len(before), (_FLOOR - _TOP) / (max(before + after) or 1)

    def bar(kind: str, at: int, share: float, inset: float) -> Markup:
        height = max(1.0, share * scale) if share else 0
        left, span = across((at + inset) * width), across((1 - 2 * inset) * width)
        return element("rect", kind, x=left, y=_FLOOR - height, width=span, height=height)

    bins = [
        element(
            "g",
            "",
            _tooltip(chart, at, span),
            bar("reference", at, before[at], 0.04),
            bar("live", at, after[at], 0.27),
        )
        for at, span in enumerate([f"under {edges[0]}", *inner, f"over {edges[-1]}"])
    ]
    ticked = sorted({0, (len(edges) - 1) // 2, len(edges) - 1})
    ticks = [
        caption(edges[at], (at + 1) * width if len(edges) > 1 else 0.5, _FLOOR + 15)
        for at in ticked
    ]
    # The outer bins hold everything beyond the edges.
    ticks += [
        element("line", "edge", x1=x, x2=x, y1=_TOP, y2=_FLOOR + 4)
        for x in (across(width), across(1 - width))
    ]
    tallest = caption(f"tallest bar {percent(max(before + after))}", 1, 11)
    return figure(
        label, _FLOOR + 20, legend(11, *_LEGEND), tallest, *bins, rule("axis", _FLOOR), *ticks
    )


def _bars(chart: Chart, label: str) -> Markup:
    before, after = shares(chart["reference"]), shares(chart["live"])
    moved_most = sorted(range(len(before)), key=lambda at: -abs(after[at] - before[at]))[
        :_MOST_ROWS
    ]
    shown = sorted(moved_most, key=lambda at: -before[at])
    names = {at: category(chart["categories"][at]) for at in shown}
    left = _LETTER * (2 + min(_LONGEST_NAME, max(map(len, names.values()), default=0)))
    scale = (_BARS_END - left) / (max((max(before[at], after[at]) for at in shown), default=0) or 1)

    def bar(kind: str, top: int, share: float, height: int) -> Markup:
        width = across(max(0.003, share * scale) if share else 0)
        return element(
            "rect", kind, x=across(left), y=top + (_ROW - height) / 2, width=width, height=height
        )

    def row(at: int, top: int) -> Markup:
        return element(
            "g",
            "",
            _tooltip(chart, at, names[at]),
            caption(shortened(names[at], _LONGEST_NAME), 0, top + 14, "name"),
            bar("reference", top, before[at], 16),
            bar("live", top, after[at], 7),
            caption(f"{percent(before[at])} → {percent(after[at])}", 1, top + 14),
        )

    parts = [row(at, _TOP + place * _ROW) for place, at in enumerate(shown)]
    if len(shown) < len(before):
        parts.append(caption(f"the {len(shown)} that moved most", 1, 11))
    return figure(label, _TOP + len(shown) * _ROW + 2, legend(11, *_LEGEND), *parts)


def _tooltip(chart: Chart, at: int, name: str) -> Markup:
    return tooltip(
        f"{name}: {counted(chart['reference'][at], 'row')} in the reference, {chart['live'][at]:,} live"
    )
