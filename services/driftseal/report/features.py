"""A result, feature by feature: how each moved, in one sentence."""

from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from driftseal.checks.features.result import ShareChanged
from driftseal.checks.reasons import CoverageTooLow, PolicyExpired, TooFewRows
from driftseal.checks.result import Chart, FeatureFigures, Result
from driftseal.contracts.names import BREAKS, OTHER, REST
from driftseal.contracts.spelling import (
    category,
    distinct_numbers,
    listed,
    percent,
    shares,
    shortened,
)
from driftseal.report.distribution import BarRow
from driftseal.report.words import STATES, State

_DISTRIBUTION = "distribution"
_SEEN_IN_A_CHART = {_DISTRIBUTION, "tails", "rare", "unlisted"}
_LONGEST_VALUE = 40
_NOTABLE_GAP = 0.05  # a change in the share of missing values
_WITHIN_LIMITS = "That is within the limits set from ordinary windows."


@dataclass(frozen=True)
class FeatureReport:
    """One feature of one result, as a line of a table or a card on a page."""

    name: str
    state: State
    effect: float | None  # from 0 to 1
    sentence: str
    chart: Chart | None
    within_ordinary: bool = False  # it is clean, though it changed beyond chance
    gap: BarRow | None = None  # its missing or invalid values, where their share has changed

    @property
    def rank(self) -> tuple[int, bool, float]:
        """Sorts the worst first."""
        return -STATES.index(self.state), not self.within_ordinary, -(self.effect or 0)


class _Change(NamedTuple):
    size: float  # as a share of the rows
    sentence: str


def features(result: Result) -> list[FeatureReport]:
    """The worst first. Empty when the check measured nothing."""
    figures = result.feature_figures
    states = feature_states(result)
    reports = [_report(result, name, states[name], figures.get(name, {})) for name in states]
    return sorted(reports, key=lambda report: report.rank)


def feature_states(result: Result) -> dict[str, State]:
    """Of every feature that the result names."""
    figures = result.feature_figures
    names = [*figures, *result.charts, *result.finding_features]
    states = {name: _state(result, name, figures.get(name, {})) for name in dict.fromkeys(names)}
    return states | dict.fromkeys(result.absent_features, "unmeasured")


def headline(result: Result) -> str:
    """For a result in which something drifted: its first cause, or how the worst feature moved."""
    worst = result.worst_first[0]
    if _leads_with_a_cause(result, worst):
        cause = result.causes[0]
        others = [name for name in result.worst_first if name != cause.feature]
        if others and result.check == BREAKS:
            return f"{cause.sentence()} Also changed: {listed(others)}."
        also = f" Also drifted: {listed(others)}." if others and result.feature_figures else ""
        figures = result.feature_figures.get(cause.feature, {})
        return cause.sentence() + _ordinary_change(result, cause.feature, figures) + also
    figures = result.feature_figures.get(worst, {})
    # `_sentence` starts with the chart's change, which says little of a top-k or vector test.
    detail = None if figures else result.explain(worst)
    detail = detail or _sentence(result, worst, figures)
    return f"{result.headline()} {detail}".strip()


def chart_in_words(chart: Chart) -> str:
    """Its largest change. Empty unless both sides have rows."""
    change = _change_in_chart(chart, {})
    return change.sentence if change else ""


def _leads_with_a_cause(result: Result, worst: str) -> bool:
    """Not where a finding of another kind comes first, such as a model that is not approved."""
    if not result.causes:
        return False
    is_explained = any(cause.feature == worst for cause in result.causes)
    return is_explained or worst in result.feature_figures or worst in result.charts


def _report(result: Result, name: str, state: State, figures: FeatureFigures) -> FeatureReport:
    if name in result.absent_features:
        return FeatureReport(name, "unmeasured", None, "The column is absent.", None)
    has_too_few_rows = any(isinstance(reason, TooFewRows) for reason in result.reasons)
    if state == "unmeasured" and has_too_few_rows:
        sentence = "Too few rows for a verdict."
    else:
        sentence = _sentence(result, name, figures)
    return FeatureReport(
        name=name,
        state=state,
        effect=result.effects.get(name),
        sentence=sentence,
        chart=result.charts.get(name),
        within_ordinary=state == "clean" and figures.get("within_ordinary", False),
        gap=_gap(result, name, figures),
    )


def _gap(result: Result, name: str, figures: FeatureFigures) -> BarRow | None:
    found = result.explanations.get(name)
    if isinstance(found, ShareChanged) and found.kind in ("missing", "invalid"):
        return BarRow(f"({found.kind})", found.reference, found.live)
    change = figures.get("missing_rate_delta", 0)
    if change < _NOTABLE_GAP and "missing" not in figures.get("failed_tests", []):
        return None
    # The figures hold the size of the change and not its sign, so only one side may be possible.
    live = figures.get("live_missing", 0) / (result.rows or 1)
    possible = [share for share in (round(live - change, 5), live + change) if 0 <= share < 1]
    return BarRow("(missing)", abs(possible[0]), live) if len(possible) == 1 else None


def _state(result: Result, name: str, figures: FeatureFigures) -> State:
    if name in result.finding_features:
        return "drifting"
    if not figures:  # so only the whole result can tell
        return "unmeasured" if result.reasons else "clean"
    is_covered = any(
        reason.covers_every_feature or isinstance(reason, CoverageTooLow | PolicyExpired)
        for reason in result.reasons
    )
    return "unmeasured" if is_covered or "state" in figures else "clean"


def _sentence(result: Result, name: str, figures: FeatureFigures) -> str:
    """What the chart shows, and what the check saw that a chart cannot, such as a stuck value."""
    explanation = _explanation(result, name, figures)
    failed = set(figures.get("failed_tests", []))
    if explanation and _DISTRIBUTION not in failed:
        return explanation
    parts = [_largest_change(result, name, figures).sentence]
    if explanation and not failed <= _SEEN_IN_A_CHART:
        parts.append(explanation)
    if figures.get("within_ordinary"):
        parts.append(_WITHIN_LIMITS)
    return " ".join(parts).strip()


def _explanation(result: Result, name: str, figures: FeatureFigures) -> str | None:
    """The check's own, followed by any larger change that only calibration cleared."""
    explanation = result.explain(name)
    return explanation and explanation + _ordinary_change(result, name, figures)


def _ordinary_change(result: Result, name: str, figures: FeatureFigures) -> str:
    """To follow another sentence. Empty unless it is larger than what was found."""
    if _DISTRIBUTION not in figures.get("ordinary_tests", []):
        return ""
    change = _change_in_chart(result.charts.get(name), figures)
    if change is None or change.size <= result.effects.get(name, 0):
        return ""
    return f" Also, {change.sentence} {_WITHIN_LIMITS}"


def _largest_change(result: Result, name: str, figures: FeatureFigures) -> _Change:
    """In the values, or in how many are missing or invalid."""
    in_values = _change_in_chart(result.charts.get(name), figures)
    if in_values is None:
        in_values = _Change(0.0, "Too few usable values." if "state" in figures else "")
    changes = [in_values]
    gaps = [
        ("missing", figures.get("missing_rate_delta"), figures.get("live_missing", 0)),
        ("invalid", figures.get("invalid_rate_delta"), figures.get("live_invalid", 0)),
    ]
    for kind, size, count in gaps:
        if size:
            share = percent(count / result.rows)
            sentence = f"{share} are {kind}, a change of {100 * size:.3g} points."
            changes.append(_Change(size, sentence))
    return max(changes, key=lambda change: change.size)


def _change_in_chart(chart: Chart | None, figures: FeatureFigures) -> _Change | None:
    """None unless both sides have rows in it."""
    if not chart or not any(chart["reference"]) or not any(chart["live"]):
        return None
    if "edges" in chart:
        return _moved_numbers(chart)
    return _moved_category(chart, list(figures.get("unlisted_values", [])))


def _moved_numbers(chart: Chart) -> _Change:
    """At the edge that parts the two sides most. The figures are counts, not estimates."""
    edges = distinct_numbers(chart["edges"])
    lower_edges = edges[:-1] or edges
    sides = [(f"under {edge}", f"{edge} or more") for edge in lower_edges]
    sides.append((f"{edges[-1]} or less", f"over {edges[-1]}"))
    before = _cumulative_shares(chart["reference"])
    after = _cumulative_shares(chart["live"])
    at = max(range(len(sides)), key=lambda at: abs(after[at] - before[at]))
    below, above = sides[at]
    if after[at] >= before[at]:
        return _change(below, before[at], after[at])
    return _change(above, 1 - before[at], 1 - after[at])


def _cumulative_shares(counts: list[int]) -> list[float]:
    total = sum(counts)
    return [count / total for count in accumulate(counts)]


def _moved_category(chart: Chart, unlisted: list[str]) -> _Change:
    before = shares(chart["reference"])
    after = shares(chart["live"])

    def size_then_rise(at: int) -> tuple[float, bool]:
        """Of two that moved equally, the one that rose is named."""
        return round(abs(after[at] - before[at]), 9), after[at] > before[at]

    named = [at for at, value in enumerate(chart["categories"]) if value != REST]
    at = max(named, key=size_then_rise)
    return _change(_category_in_words(chart["categories"][at], unlisted), before[at], after[at])


def _category_in_words(value: str, unlisted: list[str]) -> str:
    if value == OTHER:
        return f"unlisted values such as {_quoted(unlisted[0])}" if unlisted else "unlisted values"
    is_reserved = category(value) != value  # such as __MISSING__
    return category(value).strip("()") if is_reserved else _quoted(value)


def _quoted(value: str) -> str:
    return f"“{shortened(value, _LONGEST_VALUE)}”"


def _change(what: str, before: float, after: float) -> _Change:
    size = abs(after - before)
    if percent(before) == percent(after):
        return _Change(size, "About the same as the reference.")
    direction = "up" if after > before else "down"
    return _Change(size, f"{percent(after)} are {what}, {direction} from {percent(before)}.")
