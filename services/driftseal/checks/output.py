"""Drift in the model's answers: AID-D-002.001-G002. Counts are always rebuilt from the rows."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftseal.checks.features import CategoricalFeature, NumericFeature, PanelCheck, Reading, Rules
from driftseal.checks.window import Window
from driftseal.contracts.names import INVALID
from driftseal.contracts.policy import Policy
from driftseal.contracts.policy.features import Calibration
from driftseal.contracts.policy.output import OutputPolicy
from driftseal.contracts.results import Result, measured, unmeasured
from driftseal.rows import layout
from driftseal.rows.vocabulary import Vocabulary

LABEL, SCORE, CONFIDENCE = "label", "score", "confidence"
_INVALID, _SHOWN_INVALID = pa.scalar(INVALID), pa.scalar("(invalid)")
_LABEL_FIGURES = ("jensen_shannon_distance", "p_value", "most_changed", "live_unlisted", "unlisted_values")


class OutputCheck(PanelCheck):
    method = "output/1"

    @staticmethod
    def columns(policy: Policy, rows: pa.Table) -> dict[str, pa.ChunkedArray]:
        watched = ((name, *_SOURCES[name]) for name in _watched(_section(policy)))
        return {name: convert(rows[place]) for name, place, convert in watched if place in rows.schema.names}

    @staticmethod
    def feature(policy: Policy, name: str, reference: pa.ChunkedArray) -> NumericFeature | CategoricalFeature:
        section = _section(policy)
        shared = section.further_tests, len(_watched(section)), bool(section.calibration)
        if name != LABEL and (numbers := section.numbers):
            rules = Rules(
                numbers.alpha / len(numbers.watch),
                numbers.minimum_ks_distance,
                *shared,
                maximum_gap_change=numbers.maximum_missing_rate_delta,
                minimum_observed=numbers.minimum_observed_values,
                tolerance=numbers.value_tolerance,
            )
            return NumericFeature(rules, reference)
        floor, vocabulary = section.maximum_js_distance, Vocabulary(section.labels or (), bool(section.ignore_spelling))
        rules = Rules(section.alpha, floor or 0.0, *shared, maximum_other_rate=section.maximum_other_rate)
        return CategoricalFeature(rules, reference, vocabulary, places=8)

    @staticmethod
    def calibration(policy: Policy) -> Calibration | None:
        return _section(policy).calibration

    def measure(self, window: Window) -> Result:
        section, rows = _section(self._policy), window.rows
        judgement = self._judge(rows, _alpha(section)) if rows.num_rows and self._reference_rows else None
        readings = judgement.readings if judgement else {}
        present = any(_SOURCES[name][0] in rows.schema.names for name in _watched(section))
        count = rows.num_rows if present else 0
        result: Result = {
            "schema_version": "aidefend.output_distribution_drift.v1",
            "policy_version": section.policy_version,
            "reference_count": self._reference_rows if self._panel.features else 0,
            "live_count": count,
        }
        if section.labels:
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
            elif layout.LABEL in rows.schema.names:
                after = label.vocabulary.count(_labels(rows[layout.LABEL])).listed
        return {"reference_counts": before.tolist(), "live_counts": after.tolist()}


def _section(policy: Policy) -> OutputPolicy:
    assert policy.output
    return policy.output


def _watched(section: OutputPolicy) -> list[str]:
    return [*([LABEL] if section.labels else []), *(section.numbers.watch if section.numbers else [])]


def _alpha(section: OutputPolicy) -> float | None:
    """Of the whole check, where every test has one."""
    if not section.further_tests or (section.labels and not section.alpha):
        return None
    return (section.alpha or 0) + (section.numbers.alpha if section.numbers else 0) + section.further_tests.alpha


def _labels(labels: pa.ChunkedArray) -> pa.ChunkedArray:
    """An invalid label is still an answer, so it is counted as one that no vocabulary lists."""
    invalid = pc.equal(labels, _INVALID)
    return pc.if_else(invalid, _SHOWN_INVALID, labels) if any(part.true_count for part in invalid.chunks) else labels


def _confidences(probabilities: pa.ChunkedArray) -> pa.ChunkedArray:
    """The greatest of each row's probabilities: missing without any, and invalid beside one outside 0 to 1."""
    values = pc.list_flatten(probabilities).to_numpy()
    lengths = pc.list_value_length(probabilities).fill_null(0).to_numpy()
    greatest, starts = np.full(len(lengths), np.nan), (lengths.cumsum() - lengths)[lengths > 0]
    greatest[lengths > 0] = np.maximum.reduceat(np.where((values >= 0) & (values <= 1.001), values, np.inf), starts)
    return pa.chunked_array([greatest])


_SOURCES: dict[str, tuple[str, Callable[[pa.ChunkedArray], pa.ChunkedArray]]] = {
    LABEL: (layout.LABEL, _labels),
    SCORE: (layout.SCORE, lambda scores: scores),
    CONFIDENCE: (layout.PROBABILITIES, _confidences),
}
CHECK = OutputCheck
