"""A window's new traffic: a picture of it beside the reference, and its groups."""

from dataclasses import dataclass
from statistics import median

from markupsafe import Markup

from driftseal.checks.embedding.result import EmbeddingResult
from driftseal.checks.embedding.traffic.figures import Group, Points, TrafficMap
from driftseal.checks.embeddings.result import EmbeddingsResult
from driftseal.checks.result import Result
from driftseal.checks.vectors.ids import ids_in_words
from driftseal.report import svg

_HEIGHT = 300
_LEGEND_HEIGHT = 24
_MARGIN = 0.08  # of each axis, at each end
_RADIUS = 2.2
_GROUP_RADIUS = 3.2
_LABEL_LIFT = 14


@dataclass(frozen=True)
class TrafficReport:
    """Of one embedding."""

    name: str | None  # None for the unnamed embedding
    picture: Markup
    groups: list[Group]


def traffic_reports(result: Result) -> list[TrafficReport]:
    """One for each embedding in which the result found new traffic."""
    by_name: dict[str | None, Result | None] = {None: result}
    if isinstance(result, EmbeddingsResult):
        by_name = {name: each.embedding for name, each in result.named.items()}
    return [
        TrafficReport(name, _picture(each.map, each.groups), each.groups)
        for name, each in by_name.items()
        if isinstance(each, EmbeddingResult) and each.map
    ]


def _picture(traffic: TrafficMap, groups: list[Group]) -> Markup:
    grouped = [point for points in traffic.groups for point in points]
    plane = _Plane([*traffic.reference, *traffic.live, *grouped])
    parts = [
        plane.dots("reference", traffic.reference, _RADIUS),
        plane.dots("live", traffic.live, _RADIUS),
    ]
    labels = []
    for group, points in zip(groups, traffic.groups, strict=False):
        dots = plane.dots("new", points, _GROUP_RADIUS)
        words = group.sentence() + ids_in_words("Typical", group.typical)
        parts.append(svg.element("g", "", svg.tooltip(words), dots))
        labels.append(plane.label(f"Group {group.number}", points))
    kinds = ["reference", "live", "new"] if groups else ["reference", "live"]
    return svg.figure(
        "A sample of the reference's requests and of the window's, with similar ones close",
        _HEIGHT + _LEGEND_HEIGHT,
        *parts,
        *labels,
        svg.legend(_HEIGHT + _LEGEND_HEIGHT - 4, *kinds),
    )


class _Plane:
    """Fits points into the chart."""

    def __init__(self, points: Points) -> None:
        axes = zip(*points, strict=True)
        self._bounds: list[tuple[float, float]] = [(min(axis), max(axis)) for axis in axes]

    def dots(self, kind: str, points: Points, radius: float) -> Markup:
        circles = [
            svg.element("circle", "", cx=svg.across(self._share(0, x)), cy=self._y(y), r=radius)
            for x, y in points
        ]
        return svg.element("g", f"dots {kind}", *circles)

    def label(self, text: str, points: Points) -> Markup:
        """Just above the middle of the points."""
        x, y = map(median, zip(*points, strict=True))
        return svg.caption(text, self._share(0, x), self._y(y) - _LABEL_LIFT, "name level")

    def _y(self, value: float) -> float:
        return _HEIGHT * (1 - self._share(1, value))

    def _share(self, axis: int, value: float) -> float:
        low, high = self._bounds[axis]
        if low == high:
            return 0.5
        return _MARGIN + (1 - 2 * _MARGIN) * (value - low) / (high - low)
