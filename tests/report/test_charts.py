from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

import pytest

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
