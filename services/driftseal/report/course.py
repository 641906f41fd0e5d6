"""One feature over time, against its baseline: quantiles of numbers, or shares of values."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

from driftseal.contracts.names import MISSING
from driftseal.contracts.spelling import category, number, percent
from driftseal.report.distribution import bin_names, is_of_few_whole_numbers
from driftseal.report.heat_map import HeatRow
from driftseal.report.lanes import Floats, band, steps, stretched
from driftseal.report.svg import element, figure, rule

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
MOST_SHARES = 8

_HEIGHT = 220  # in pixels
_MARGIN = 18  # above and below the edges, for the values beyond them
_SHARE_HEIGHT = 56
_EFFECT_HEIGHT = 90
_CHANCE = 1.96  # standard errors, which hold 95%
_TICKS = 7


class BaselinePeriod(NamedTuple):
    """The time under one baseline. Numbers have a last bin for missing or invalid values."""

    edges: tuple[float, ...]
    categories: tuple[str, ...]
    baseline: NDArray[np.int64]  # by bin
    counts: NDArray[np.int64]  # by cell and bin. A cell that is not its own has none.

    @property
    def has_quantiles(self) -> bool:
        return len(self.edges) > 2 and not is_of_few_whole_numbers(self.edges)

    @property
    def names(self) -> list[str]:
        """Of its bins."""
        if self.categories:
            return [category(name) for name in self.categories]
        return [*bin_names(self.edges), category(MISSING)]


class ShareLane(NamedTuple):
    name: str
    baseline: float | None  # the newest share, if the baseline has rows
    moved: float  # the furthest that any cell lies from it
    shares: Floats
    expected: Floats
    chance: Floats  # how far from that a cell's share may lie by chance alone


def quantiles(edges: Sequence[float], counts: NDArray[np.int64]) -> Floats:
    """For each row of counts, the QUANTILES, as if values lay evenly in each bin.

    One beyond the edges is infinite, and a row without values has NaN.
    """
    usable = counts[:, :-1]
    up_to = usable.cumsum(axis=1)
    wanted = up_to[:, -1:] * np.array(QUANTILES)
    bins = (up_to[:, None, :] < wanted[:, :, None]).sum(axis=2)
    own = np.take_along_axis(usable, bins, axis=1)
    below = np.take_along_axis(up_to, bins, axis=1) - own
    places = bins - 1 + (wanted - below) / np.maximum(own, 1)
    values: Floats = np.interp(places, np.arange(len(edges)), edges)
    values[bins == 0] = -np.inf
    values[bins == len(edges)] = np.inf
    values[up_to[:, -1] == 0] = np.nan
    return values


def quantile_chart(name: str, stretches: Sequence[BaselinePeriod]) -> Markup | None:
    """None where the values are categories, or too few to have quantiles."""
    ranged = [stretch for stretch in stretches if stretch.has_quantiles]
    if not ranged:
        return None
    live = np.full((len(ranged[0].counts), len(QUANTILES)), np.nan)
    baseline = live.copy()
    shown = live.copy()
    says = [""] * len(live)
    for stretch in ranged:
        cells = np.flatnonzero(stretch.counts.any(axis=1))
        live[cells] = quantiles(stretch.edges, stretch.counts[cells])
        baseline[cells] = quantiles(stretch.edges, stretch.baseline[None])
        shown[cells] = live[cells].clip(stretch.edges[0], stretch.edges[-1])
        for cell in cells.tolist():
            says[cell] = _quantiles_in_words(live[cell].tolist(), stretch.edges)
    low, high = _extent(np.concatenate([shown, baseline]), ranged[-1].edges)

    def heights(values: Floats) -> Floats:
        """What lies beyond its edges is drawn in the margin."""
        inner = _MARGIN + (_HEIGHT - 2 * _MARGIN) * (high - values) / (high - low)
        return inner.clip(_MARGIN / 2, _HEIGHT - _MARGIN / 2)

    lowest, lower, median, upper, highest = heights(live).T
    usual = heights(baseline).T
    marks = stretched(
        _HEIGHT,
        says,
        band("usual", usual[-1], usual[0]),
        band("outer", highest, lowest),
        band("inner", upper, lower),
        steps("usual-edge", usual[0]),
        steps("usual-edge", usual[-1]),
        steps("usual-middle", usual[2]),
        steps("middle", median),
    )
    ticks = _round_values(low, high)
    scale = _scale([number(tick) for tick in ticks], heights(ticks).tolist())
    for side, y, word in (
        (np.inf, _MARGIN / 2, "higher"),
        (-np.inf, _HEIGHT - _MARGIN / 2, "lower"),
    ):
        if (live == side).any():
            scale += _scale([word], [y])
    return figure(
        f"{name}: its quantiles over time, against the baseline's", _HEIGHT, *scale, marks
    )


def share_lanes(stretches: Sequence[BaselinePeriod]) -> list[ShareLane]:
    """The values that moved most first. Of numbers with quantiles, only the missing share."""
    figures: dict[str, Floats] = {}
    for stretch in stretches:
        cells = np.flatnonzero(stretch.counts.any(axis=1))
        rows = stretch.counts[cells].sum(axis=1)
        baseline_rows = int(stretch.baseline.sum()) or math.nan
        named = list(enumerate(stretch.names))
        for at, name in named[-1:] if stretch.has_quantiles else named:
            expected = np.full(len(cells), stretch.baseline[at] / baseline_rows)
            error = np.sqrt(expected * (1 - expected) * (1 / rows + 1 / baseline_rows))
            own = figures.setdefault(name, np.full((3, len(stretch.counts)), np.nan))
            own[:, cells] = stretch.counts[cells, at] / rows, expected, _CHANCE * error
    lanes = []
    for name, (shares, expected, chance) in figures.items():
        if np.nansum(shares) or np.nansum(expected):
            moved = np.nanmax(np.abs(shares - np.nan_to_num(expected)))
            known = expected[~np.isnan(expected)].tolist()
            newest = known[-1] if known else None
            lanes.append(ShareLane(name, newest, float(moved), shares, expected, chance))
    return sorted(lanes, key=lambda lane: -lane.moved)


def share_chart(lane: ShareLane) -> Markup:
    """From 0 to its own highest share."""
    top = min(1.0, np.nanmax([*lane.shares, *(lane.expected + lane.chance)]))

    def heights(shares: Floats) -> Floats:
        return np.interp(shares, (0, top), (_SHARE_HEIGHT - 1, 1))

    says = ["" if math.isnan(share) else percent(share) for share in lane.shares.tolist()]
    marks = stretched(
        _SHARE_HEIGHT,
        says,
        band("usual", heights(lane.expected + lane.chance), heights(lane.expected - lane.chance)),
        steps("usual-middle", heights(lane.expected)),
        steps("middle", heights(lane.shares)),
    )
    highest = element("text", "tick optional", percent(top), x=-8, y=9, text_anchor="end")
    label = f"{lane.name}: its share over time, against the baseline's"
    return figure(label, _SHARE_HEIGHT, rule("axis", _SHARE_HEIGHT), marks, highest)


def effect_chart(name: str, row: HeatRow) -> Markup:
    """For a feature whose values are not counted, such as an embedding."""
    effects = np.where(row.windows > row.unmeasured, row.effects, np.nan)
    top = np.nanmax(effects, initial=0.1)

    def heights(values: Floats) -> Floats:
        return np.interp(values, (0, top), (_EFFECT_HEIGHT - _MARGIN / 2, _MARGIN / 2))

    says = ["" if math.isnan(effect) else f"effect {effect:.2f}" for effect in effects.tolist()]
    ticks = _round_values(0, top)
    scale = _scale([number(tick) for tick in ticks], heights(ticks).tolist())
    marks = stretched(_EFFECT_HEIGHT, says, steps("middle", heights(effects)))
    return figure(f"{name}: its effect over time", _EFFECT_HEIGHT, *scale, marks)


def _extent(values: Floats, edges: Sequence[float]) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    if len(finite) and finite.min() < finite.max():
        return float(finite.min()), float(finite.max())
    return edges[0], edges[-1]


def _round_values(low: float, high: float) -> Floats:
    least_step = (high - low) / _TICKS
    power = 10.0 ** math.floor(math.log10(least_step))
    step = next(power * digit for digit in (1, 2, 5, 10, 20) if power * digit >= least_step)
    return step * np.arange(math.ceil(low / step), math.floor(high / step) + 1, dtype=np.float64)


def _scale(names: Sequence[str], heights: Sequence[float]) -> list[Markup]:
    """The names stand to the left of the chart."""
    parts = []
    for name, y in zip(names, heights, strict=True):
        parts.append(rule("axis", y))
        parts.append(element("text", "tick", name, x=-8, y=y + 4, text_anchor="end"))
    return parts


def _quantiles_in_words(values: Sequence[float], edges: Sequence[float]) -> str:
    if math.isnan(values[0]):
        return "no usable value"
    beyond = {-math.inf: f"under {number(edges[0])}", math.inf: f"over {number(edges[-1])}"}
    low, _, median, _, high = (beyond.get(value) or f"about {number(value, 3)}" for value in values)
    if math.isfinite(values[2]):
        end = max(1, bisect_left(edges, values[2]))
        median += f" (between {number(edges[end - 1])} and {number(edges[end])})"
    return f"median {median}; 90% from {low} to {high}"
