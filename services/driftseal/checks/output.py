"""Drift in the model's answers: AID-D-002.001-G002. Counts are always rebuilt from the rows."""

import numpy as np
import pyarrow as pa

from driftseal.checks.answers import LABEL, LIKELIEST_CLASS, answer_columns, label_names, number_names
from driftseal.checks.features import CategoricalFeature, NumericFeature, PanelCheck, Reading, Rules
from driftseal.checks.window import Window
from driftseal.contracts.names import MISSING
from driftseal.contracts.policy import Policy
from driftseal.contracts.policy.features import Calibration
from driftseal.contracts.policy.output import OutputPolicy
from driftseal.contracts.results import Result, measured, unmeasured
from driftseal.rows.vocabulary import Vocabulary

_LABEL_FIGURES = ("jensen_shannon_distance", "p_value", "most_changed", "live_unlisted", "unlisted_values")


class OutputCheck(PanelCheck):
    method = "output/2"

    @staticmethod
    def columns(policy: Policy, rows: pa.Table) -> dict[str, pa.ChunkedArray]:
        return answer_columns(_section(policy), rows)

    @staticmethod
    def feature(policy: Policy, name: str, reference: pa.ChunkedArray) -> NumericFeature | CategoricalFeature:
        section = _section(policy)
        shared = section.further_tests, len(_watched(section)), bool(section.calibration)
        numbers = section.numbers
        if numbers and name in number_names(section):
            rules = Rules(
                numbers.alpha / len(number_names(section)),
                numbers.minimum_ks_distance,
                *shared,
                maximum_gap_change=numbers.maximum_missing_rate_delta,
                minimum_observed=numbers.minimum_observed_values,
                tolerance=numbers.value_tolerance,
            )
            if name != LIKELIEST_CLASS:
                return NumericFeature(rules, reference)
            classes = [*map(str, range(numbers.classes or 0)), MISSING]
            return CategoricalFeature(rules, reference, Vocabulary(classes, ignore_spelling=False))
        values = ["False", "True"] if section.label_sets else section.labels or []
        alpha = section.alpha and section.alpha / len(label_names(section))
        floor = section.maximum_js_distance or 0.0
        rules = Rules(alpha, floor, *shared, maximum_other_rate=section.maximum_other_rate)
        return CategoricalFeature(rules, reference, Vocabulary(values, bool(section.ignore_spelling)), places=8)

    @staticmethod
    def calibration(policy: Policy) -> Calibration | None:
        return _section(policy).calibration

    def measure(self, window: Window) -> Result:
        section, rows = _section(self._policy), window.rows
        judgement = self._judge(rows, _alpha(section)) if rows.num_rows and self._reference_rows else None
        readings = judgement.readings if judgement else {}
        count = rows.num_rows if readings or self.columns(self._policy, rows) else 0
        result: Result = {
            "schema_version": "aidefend.output_distribution_drift.v1",
            "policy_version": section.policy_version,
            "reference_count": self._reference_rows if self._panel.features else 0,
            "live_count": count,
        }
        if section.labels and not section.label_sets:
            result |= {"labels": list(section.labels), "threshold": section.maximum_js_distance}
            result |= self._label_counts(rows, readings.get(LABEL), len(section.labels))
        shortage = self._shortage(count, section.minimum_reference_count, section.minimum_live_count, "outputs")
        if not judgement or (shortage and not section.further_tests):
            return result | unmeasured("INSUFFICIENT_DATA", str(shortage))

        figures, drifted = {name: judgement.figures(name) for name in readings}, judgement.findings
        result |= {key: value for key, value in figures.get(LABEL, {}).items() if key in _LABEL_FIGURES}
        result |= judgement.summary() | {"feature_results": [{"feature": name} | figures[name] for name in figures]}
        if shortage:
            return result | unmeasured("INSUFFICIENT_DATA", shortage, drifted)
        if unlisted := figures.get(LABEL, {}).get("not_in_policy"):
            return result | unmeasured("ERROR", f"labels that the policy does not list: {', '.join(unlisted)}", drifted)
        if names := [name for name in _watched(section) if name not in figures or "state" in figures[name]]:
            return result | unmeasured("INSUFFICIENT_DATA", f"too few usable values in {', '.join(names)}", drifted)
        return result | measured(drifted)

    def _label_counts(self, rows: pa.Table, reading: Reading | None, labels: int) -> Result:
        before = after = np.zeros(labels, np.int64)
        if isinstance(label := self._panel.features.get(LABEL), CategoricalFeature):
            before = label.reference.listed
            if reading and reading.counts is not None:
                after = reading.counts
            elif LABEL in (columns := self.columns(self._policy, rows)):
                after = label.vocabulary.count(columns[LABEL]).listed
        return {"reference_counts": before.tolist(), "live_counts": after.tolist()}


def _section(policy: Policy) -> OutputPolicy:
    assert policy.output
    return policy.output


def _watched(section: OutputPolicy) -> list[str]:
    return [*label_names(section), *number_names(section)]


def _alpha(section: OutputPolicy) -> float | None:
    """Of the whole check, where every test has one."""
    if not section.further_tests or (section.labels and not section.alpha):
        return None
    return (section.alpha or 0) + (section.numbers.alpha if section.numbers else 0) + section.further_tests.alpha


CHECK = OutputCheck
