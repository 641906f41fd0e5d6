"""The bins in which a feature's values are counted, which stay the same from window to window."""

import math
from typing import NamedTuple

from driftseal.checks.behaviour.result import BehaviourResult
from driftseal.checks.input.result import InputResult
from driftseal.checks.result import Chart, Result
from driftseal.contracts.names import MISSING, OTHER, REST

_FEW_CATEGORIES = 24
# Of many categories, a window's chart names the 29 largest. One this common is always among them.
_COMMON_SHARE = 0.04
_ALWAYS_COUNTED = (MISSING, OTHER, REST)


class Bins(NamedTuple):
    """Of categories if it has any.

    Numbers have a bin under, between and over the edges, and a last for missing or invalid values.
    """

    edges: tuple[float, ...]
    categories: tuple[str, ...]
    baseline: tuple[int, ...]

    @property
    def cuts(self) -> tuple[float, ...]:
        """The least number of each bin but the first. The last inner bin holds both its edges."""
        return *(self.edges[:-1] or self.edges), math.nextafter(self.edges[-1], math.inf)


def binned(result: Result, feature: str) -> tuple[Bins, list[int]] | None:
    """With the window's count in each. None where the chart's subject may change by the window."""
    chart = result.charts.get(feature)
    figures = result.feature_figures.get(feature)
    if chart is None or figures is None:
        return None
    if "categories" in chart:
        return _of_categories(chart, is_share=isinstance(result, BehaviourResult))
    baseline_rows = result.reference_rows if isinstance(result, InputResult) else 0
    baseline = *chart["reference"], max(0, baseline_rows - sum(chart["reference"]))
    unusable = figures.get("live_missing", 0) + figures.get("live_invalid", 0)
    return Bins(tuple(chart["edges"]), (), baseline), [*chart["live"], unusable]


def _of_categories(chart: Chart, is_share: bool) -> tuple[Bins, list[int]]:
    """They are chosen by the baseline alone, the commonest first.

    A share, such as an LLM's `cut_off`, keeps both its categories though the baseline lacks one.
    """
    baseline = dict(zip(chart["categories"], chart["reference"], strict=True))
    live = dict(zip(chart["categories"], chart["live"], strict=True))
    known = [name for name, count in baseline.items() if count or is_share]
    names = [name for name in known if name not in _ALWAYS_COUNTED]
    if len(names) > _FEW_CATEGORIES:
        least = _COMMON_SHARE * sum(chart["reference"])
        names = [name for name in names if baseline[name] >= least]
    names = [*sorted(names, key=lambda name: (-baseline[name], name)), *_ALWAYS_COUNTED]

    def with_rest(counts: dict[str, int]) -> list[int]:
        named = [counts.get(name, 0) for name in names[:-1]]
        return [*named, sum(counts.values()) - sum(named)]

    return Bins((), tuple(names), tuple(with_rest(baseline))), with_rest(live)
