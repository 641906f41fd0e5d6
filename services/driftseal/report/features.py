"""A result, feature by feature: how each moved, in one sentence."""

import re
from dataclasses import dataclass
from itertools import accumulate

from driftseal.contracts.names import OTHER, REST
from driftseal.contracts.results import Result
from driftseal.report.distribution import Chart
from driftseal.report.spelling import category, distinct_numbers, percent, shares, shortened
from driftseal.report.words import STATES, State, state

_SEEN_IN_A_CHART = {"distribution", "tails", "rare", "unlisted"}
_TOO_FEW_ROWS = re.compile(r"the (window|reference) has .* needed")  # for every feature, not only those that say so


@dataclass(frozen=True)
class Feature:
    name: str
    state: State
    effect: float | None  # from 0 to 1
    sentence: str
    chart: Chart | None

    @property
    def rank(self) -> tuple[int, float]:
        """Sorts the worst first."""
        return -STATES.index(self.state), -(self.effect or 0)


def features(result: Result) -> list[Feature]:
    """The worst first. Empty when the check measured nothing."""
    details = {detail["feature"]: detail for detail in result.get("feature_results", [])}
    absent = result.get("missing_columns", [])
    names = dict.fromkeys([*details, *result.get("charts", {}), *result["finding_features"], *absent])
    return sorted((_feature(result, name, details.get(name, {})) for name in names), key=lambda feature: feature.rank)


def _feature(result: Result, name: str, detail: Result) -> Feature:
    chart, effect = result.get("charts", {}).get(name), result.get("effects", {}).get(name)
    if name in result.get("missing_columns", []):
        return Feature(name, "unmeasured", None, "The column is absent.", None)
    if name in result["finding_features"]:
        condition: State = "drifting"
    elif detail and not _TOO_FEW_ROWS.match(result.get("reason") or ""):
        condition = "unmeasured" if "state" in detail else "clean"
    else:
        condition = "unmeasured" if state(result) == "unmeasured" else "clean"
    return Feature(name, condition, effect, _sentence(result, name, detail, chart), chart)


def _sentence(result: Result, name: str, detail: Result, chart: Chart | None) -> str:
    """The check's own reading says what a chart cannot, such as that a value is stuck."""
    reading = result.get("readings", {}).get(name)
    failed = set(detail.get("failed_tests", []))
    if "distribution" in failed and failed <= _SEEN_IN_A_CHART:
        reading = None  # it would say the same again
    elif reading and "distribution" not in failed:
        return str(reading)
    ordinary = "Ordinary windows vary as much." if detail.get("within_ordinary") else None
    return " ".join(filter(None, [_largest_change(result, detail, chart), reading, ordinary]))


def _largest_change(result: Result, detail: Result, chart: Chart | None) -> str:
    changes = [(0.0, "Too few usable values." if "state" in detail else "")]
    unlisted = list((detail or result).get("unlisted_values", []))
    if chart and any(chart["reference"]) and any(chart["live"]):
        changes = [_moved_numbers(chart) if "edges" in chart else _moved_category(chart, unlisted)]
    for kind in ("missing", "invalid"):
        if change := detail.get(f"{kind}_rate_delta"):
            share = detail[f"live_{kind}"] / result["rows"]
            changes.append((change, f"{percent(share)} are {kind}, a change of {100 * change:.3g} points."))
    return max(changes, key=lambda change: change[0])[1]


def _moved_numbers(chart: Chart) -> tuple[float, str]:
    """At the edge that parts the two sides most. The figures are counts, not estimates."""
    edges = distinct_numbers(chart["edges"])
    cuts = [(f"under {edge}", f"{edge} or more") for edge in edges[:-1] or edges]
    cuts.append((f"{edges[-1]} or less", f"over {edges[-1]}"))
    before, after = ([count / sum(side) for count in accumulate(side)] for side in (chart["reference"], chart["live"]))
    at = max(range(len(cuts)), key=lambda at: abs(after[at] - before[at]))
    if after[at] >= before[at]:
        return _change(cuts[at][0], before[at], after[at])
    return _change(cuts[at][1], 1 - before[at], 1 - after[at])


def _moved_category(chart: Chart, unlisted: list[str]) -> tuple[float, str]:
    before, after = shares(chart["reference"]), shares(chart["live"])
    # Of two that moved equally, the one that rose.
    named = [at for at, value in enumerate(chart["categories"]) if value != REST]
    at = max(named, key=lambda at: (round(abs(after[at] - before[at]), 9), after[at] > before[at]))
    value = chart["categories"][at]
    what = f"“{shortened(value, 40)}”" if category(value) == value else category(value).strip("()")
    if value == OTHER:
        what = f"unlisted values such as “{shortened(unlisted[0], 40)}”" if unlisted else "unlisted values"
    return _change(what, before[at], after[at])


def _change(what: str, before: float, after: float) -> tuple[float, str]:
    was, now = percent(before), percent(after)
    if was == now:
        return abs(after - before), "About the same as the reference."
    return abs(after - before), f"{now} are {what}, {'up' if after > before else 'down'} from {was}."
