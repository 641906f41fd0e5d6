"""Which of a window's signals are findings.

A signal is one when its effect reaches its floor, chance does not explain it, and ordinary
windows do not show it.
"""

from typing import Any, TypeVar

from driftseal.checks.calibration.limits import Limits, signal_key
from driftseal.checks.features.feature import FeatureStats, Signal
from driftseal.checks.features.result import FeatureSetResult
from driftseal.checks.result import FeatureFigures
from driftseal.checks.statement import Statement

R = TypeVar("R", bound=FeatureSetResult)

_GAP_TESTS = ("missing", "invalid", "missing or invalid")  # of all rows, usable or not
_BOUND_ALPHA = 0.05


class Judgement:
    """The verdict on each feature of one window."""

    def __init__(
        self, all_stats: dict[str, FeatureStats], limits: Limits, alpha: float | None
    ) -> None:
        """`alpha` is that of the whole check."""
        self.all_stats = all_stats
        self.findings: dict[str, dict[str, Signal]] = {}  # by feature, and then by test
        self._limits = limits
        self._alpha = alpha
        self._ordinary: dict[str, list[str]] = {}  # the tests that only calibration cleared
        self._corrected_p_values: dict[str, float] = {}

    def weigh(self, name: str, test: str, signal: Signal, alpha: float | None) -> None:
        """For a signal that reaches its floor. `alpha` is its test's own, if it has one."""
        if alpha and self._alpha and signal.p_value * self._alpha >= alpha:
            return  # its corrected p-value is 1, whatever ordinary windows show
        among_windows = self._limits.p_value(signal_key(test, name), signal.measures)
        p_value = max(signal.p_value, among_windows)
        if alpha is None or p_value < alpha:
            self.findings.setdefault(name, {})[test] = signal
        elif signal.p_value < alpha:
            self._ordinary.setdefault(name, []).append(test)
        if self._alpha:
            corrected = p_value * self._alpha / alpha if alpha else 0.0
            self._corrected_p_values[name] = min(self._corrected_p_values.get(name, 1.0), corrected)

    def added_to(self, result: R, few_rows: int | None) -> R:
        """A copy of the result with each feature's figures, effect, chart and explanation.

        `few_rows` is the size of the window or the reference, if the policy finds it too small.
        """
        effects = {name: round(self._effect(name, few_rows), 6) for name in self.all_stats}
        drifted_or_all = self.findings or self.all_stats
        fields: dict[str, Any] = {
            "feature_results": [self._figures(name) for name in self.all_stats],
            "effect": max((effects[name] for name in drifted_or_all), default=0.0),
            "effects": effects,
            "explanations": self._explanations(),
            "charts": {name: stats.chart for name, stats in self.all_stats.items() if stats.chart},
        }
        if self._alpha:
            fields["alpha"] = float(f"{self._alpha:.6g}")
            fields["corrected_p_value"] = round(
                min(self._corrected_p_values.values(), default=1.0), 8
            )
        if self._limits.about:
            fields["calibration"] = self._limits.about
        return result.but(**fields)

    def _figures(self, name: str) -> FeatureFigures:
        figures: FeatureFigures = {"feature": name, "finding": name in self.findings}
        figures.update(self.all_stats[name].figures)
        if name in self.findings:
            figures["failed_tests"] = list(self.findings[name])
            if self._alpha:
                figures["corrected_p_value"] = round(self._corrected_p_values[name], 8)
            if name in self._ordinary:
                figures["ordinary_tests"] = self._ordinary[name]
        elif name in self._ordinary:
            figures["within_ordinary"] = True
        return figures

    def _effect(self, name: str, few_rows: int | None) -> float:
        """For a drifted feature only its findings count, so ordinary variation adds no severity."""
        stats = self.all_stats[name]
        if name not in self.findings:
            return _shown_by(few_rows, stats.effect)
        few_values = None
        if few_rows or stats.figures.get("state") == "INSUFFICIENT_DATA":
            few_values = stats.compared_values
        effects = []
        for test, signal in self.findings[name].items():
            sample_size = few_rows if test in _GAP_TESTS else few_values
            effects.append(_shown_by(sample_size, signal.effect))
        return max(effects)

    def _explanations(self) -> dict[str, Statement]:
        """For each drifted feature, from the first of its findings that has one."""
        explanations = {}
        for name, signals in self.findings.items():
            explainers = [signal.explain for signal in signals.values() if signal.explain]
            if explainers:
                explanations[name] = explainers[0]()
        return explanations


def _shown_by(few_rows: int | None, effect: float) -> float:
    """The effect, but no more than so few rows can show.

    Even if all of them are affected, the exact lower confidence bound of the affected share is
    alpha ** (1 / rows): 0.05 for one row, 0.37 for three and 0.74 for ten.
    """
    if not few_rows:
        return effect
    bound: float = _BOUND_ALPHA ** (1 / few_rows)
    return min(effect, bound)
