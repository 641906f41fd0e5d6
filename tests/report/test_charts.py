from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import driftseal
from driftseal.report import Point, distribution, timeline

START = datetime(2026, 3, 1, tzinfo=UTC)


def marks(svg, kind, size):
    """The sizes of one kind of mark, without its key in the legend."""
    found = ElementTree.fromstring(svg).iterfind(f".//*[@class='ds-{kind}']")
    return [float(mark.get(size).rstrip("%")) for mark in found][1:]


def test_a_histogram_draws_shares_so_sizes_need_not_match():
    svg = distribution(
        {"edges": [0, 1, 2], "reference": [0, 100, 300, 0], "live": [0, 1, 3, 0]}, "x"
    )
    assert (
        marks(svg, "live", "height")
        == marks(svg, "reference", "height")
        == pytest.approx([0, 34.67, 104, 0])
    )


@pytest.mark.parametrize(
    "chart",
    [
        {"edges": [5.0], "reference": [0, 9, 0], "live": [0, 0, 0]},
        {"edges": [0.0], "reference": [0, 0, 0], "live": [0, 0, 0]},
        {"edges": [-1e308, 1e308], "reference": [0, 1, 0], "live": [1, 0, 1]},
        {"categories": [], "reference": [], "live": []},
    ],
)
def test_charts_with_little_to_show_are_still_drawn(chart):
    assert ElementTree.fromstring(distribution(chart, "x")).tag == "svg"


def test_users_text_stays_text():
    name = '"><script>alert(1)</script>'
    svg = ElementTree.fromstring(
        distribution({"categories": [name], "reference": [1], "live": [2]}, name)
    )
    assert name in svg.get("aria-label")
    assert not [node for node in svg.iter() if node.tag == "script" or "style" in node.attrib]


def test_a_long_timeline_keeps_its_one_drifting_window():
    points = [
        Point(START + timedelta(hours=at), 0.1, "drifting" if at == 777 else "clean")
        for at in range(5_000)
    ]
    svg = timeline(points, "effect", threshold=0.2)
    assert marks(svg, "drifting", "height") == [44]
    assert len(marks(svg, "clean", "height")) < 400


def chart_of(reference, live):
    """The first chart in the report on one column."""
    page = driftseal.fit(pd.DataFrame({"x": reference})).check(pd.DataFrame({"x": live})).to_html()
    start = page.rindex("<svg", 0, page.index('class="ds-chart"'))
    return page[start : page.index("</svg>", start)] + "</svg>"


def test_the_chart_shows_values_that_went_missing():
    reference, live = np.random.default_rng(0).normal(size=(2, 2_000))
    reference[:100] = np.nan
    live[:1_020] = np.nan
    assert "5% → 51%" in chart_of(reference, live)


def test_the_zeros_of_a_sparse_column_do_not_hide_its_other_values():
    reference, live = np.random.default_rng(0).uniform(1, 100, size=(2, 10_000))
    reference[500:] = 0
    live[500:] = 0
    live[:155] = 500
    assert marks(chart_of(reference, live), "live", "height")[-1] > 50


def test_a_column_of_zeros_and_ones_has_no_two_on_its_axis():
    svg = distribution({"edges": [0, 1, 2], "reference": [0, 9, 1, 0], "live": [0, 5, 5, 0]}, "x")
    texts = [node.text for node in ElementTree.fromstring(svg).iter("text")]
    assert texts[-4:] == ["less", "0", "1", "more"]


def test_no_clean_bar_stands_over_a_drifting_one():
    windows = [(0.75, "clean"), (0.06, "drifting"), (0.03, "clean")]
    points = [Point(START + timedelta(days=at), *each) for at, each in enumerate(windows)]
    svg = timeline(points, "effect")
    assert (marks(svg, "drifting", "height"), marks(svg, "clean", "height")) == ([88], [44])
    assert "ordinary change" in svg
    assert "clean, effect 0.75" in svg
