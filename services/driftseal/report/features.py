"""A result, feature by feature: how each moved, in one sentence."""

from dataclasses import dataclass
from itertools import accumulate

from driftseal.checks.result import Chart, FeatureFigures, Result
from driftseal.contracts.names import OTHER, REST
from driftseal.contracts.spelling import category, distinct_numbers, percent, shares, shortened
from driftseal.report.words import STATES, State

_SEEN_IN_A_CHART = {"distribution", "tails", "rare", "unlisted"}


@dataclass(frozen=True)
class FeatureReport:
    name: str
    state: State
    effect: float | None  # from 0 to 1
    sentence: str
    chart: Chart | None

    @property
    def rank(self) -> tuple[int, float]:
        """Sorts the worst first."""
        return -STATES.index(self.state), -(self.effect or 0)


def features(result: Result) -> list[FeatureReport]:
    """The worst first. Empty when the check measured nothing."""
    figures = result.feature_figures
    names = dict.fromkeys(
        [*figures, *result.charts, *result.finding_features, *result.absent_features]
    )
    reports = [_report(result, name, figures.get(name, {})) for name in names]
    return sorted(reports, key=lambda report: report.rank)


def headline(result: Result) -> str:
    """For a result in which something drifted: what did, and how the worst feature moved."""
    worst = result.worst_first[0]
    figures = result.feature_figures.get(worst, {})
    detail = result.explain(worst) or _sentence(result, worst, figures)
    return f"{result.headline()} {detail}".strip()


def _report(result: Result, name: str, figures: FeatureFigures) -> FeatureReport:
    if name in result.absent_features:
        return FeatureReport(name, "unmeasured", None, "The column is absent.", None)
    return FeatureReport(
        name=name,
        state=_state(result, name, figures),
        effect=result.effects.get(name),
        sentence=_sentence(result, name, figures),
        chart=result.charts.get(name),
    )


def _state(result: Result, name: str, figures: FeatureFigures) -> State:
    if name in result.finding_features:
        return "drifting"
    if figures and not any(reason.covers_every_feature for reason in result.reasons):
        return "unmeasured" if "state" in figures else "clean"
    return "unmeasured" if result.reasons else "clean"


def _sentence(result: Result, name: str, figures: FeatureFigures) -> str:
    """The check's own explanation says what a chart cannot, such as that a value is stuck."""
    explanation = result.explain(name)
    failed = set(figures.get("failed_tests", []))
    if "distribution" in failed and failed <= _SEEN_IN_A_CHART:
        explanation = None  # it would say the same again
    elif explanation and "distribution" not in failed:
        return explanation
    ordinary = "Ordinary windows vary as much." if figures.get("within_ordinary") else None
    change = _largest_change(figures, result.charts.get(name), result.rows)
    return " ".join(filter(None, [change, explanation, ordinary]))


def _largest_change(figures: FeatureFigures, chart: Chart | None, rows: int) -> str:
    changes = [(0.0, "Too few usable values." if "state" in figures else "")]
    if chart and any(chart["reference"]) and any(chart["live"]):
        unlisted = list(figures.get("unlisted_values", []))
        changes = [_moved_numbers(chart) if "edges" in chart else _moved_category(chart, unlisted)]
    gaps = [
        ("missing", figures.get("missing_rate_delta"), figures.get("live_missing", 0)),
        ("invalid", figures.get("invalid_rate_delta"), figures.get("live_invalid", 0)),
    ]
    for kind, change, count in gaps:
        if change:
            sentence = f"{percent(count / rows)} are {kind}, a change of {100 * change:.3g} points."
            changes.append((change, sentence))
    return max(changes, key=lambda change: change[0])[1]


def _moved_numbers(chart: Chart) -> tuple[float, str]:
    """At the edge that parts the two sides most. The figures are counts, not estimates."""
    edges = distinct_numbers(chart["edges"])
    cuts = [(f"under {edge}", f"{edge} or more") for edge in edges[:-1] or edges]
    cuts.append((f"{edges[-1]} or less", f"over {edges[-1]}"))
    before, after = (
        [count / sum(side) for count in accumulate(side)]
        for side in (chart["reference"], chart["live"])
    )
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
        what = (
            f"unlisted values such as “{shortened(unlisted[0], 40)}”"
            if unlisted
            else "unlisted values"
        )
    return _change(what, before[at], after[at])


def _change(what: str, before: float, after: float) -> tuple[float, str]:
    was, now = percent(before), percent(after)
    if was == now:
        return abs(after - before), "About the same as the reference."
    return abs(
        after - before
    ), f"{now} are {what}, {'up' if after > before else 'down'} from {was}."
