"""Drift in the features: AID-D-002.001-G001."""

import pyarrow as pa

from driftseal.checks.features import CategoricalFeature, NumericFeature, PanelCheck, Rules
from driftseal.checks.window import Window
from driftseal.contracts.policy import Policy
from driftseal.contracts.policy.features import Calibration
from driftseal.contracts.policy.input import InputPolicy
from driftseal.contracts.results import Result, measured, unmeasured
from driftseal.rows import layout
from driftseal.rows.vocabulary import Vocabulary


class InputCheck(PanelCheck):
    method = "input/2"

    @staticmethod
    def columns(policy: Policy, rows: pa.Table) -> dict[str, pa.ChunkedArray]:
        section, present = _section(policy), dict(zip(rows.schema.names, rows.columns, strict=True))
        places = {name: layout.numeric(name) for name in section.numeric_features}
        places |= {name: layout.categorical(name) for name in section.categorical_features}
        return {name: present[place] for name, place in places.items() if place in present}

    @staticmethod
    def feature(policy: Policy, name: str, reference: pa.ChunkedArray) -> NumericFeature | CategoricalFeature:
        section = _section(policy)
        numeric, categorical = len(section.numeric_features), len(section.categorical_features)
        if is_number := reference.type == pa.float64():
            alpha, floor = section.numeric_ks_alpha / numeric, section.minimum_ks_distance or 0.0
        else:
            alpha, floor = (section.categorical_alpha or 0) / categorical, section.categorical_js_threshold
        rules = Rules(
            alpha or None,
            floor,
            section.further_tests,
            numeric + categorical,
            calibrated=bool(section.calibration),
            maximum_gap_change=section.maximum_missing_rate_delta,
            maximum_other_rate=section.maximum_other_rate,
            minimum_observed=section.minimum_observed_values,
            tolerance=section.value_tolerance,
        )
        if is_number:
            return NumericFeature(rules, reference)
        return CategoricalFeature(rules, reference, Vocabulary(section.categories[name], bool(section.ignore_spelling)))

    @staticmethod
    def calibration(policy: Policy) -> Calibration | None:
        return _section(policy).calibration

    def measure(self, window: Window) -> Result:
        section, rows = _section(self._policy), window.rows
        head = {
            "schema_version": "aidefend.input_drift.v1",
            "policy_version": section.policy_version,
            "reference_rows": self._reference_rows,
            "live_rows": rows.num_rows,
        }
        shortage = self._shortage(rows.num_rows, section.minimum_reference_rows, section.minimum_live_rows, "rows")
        # Too few rows to be called clean can still show a fault.
        if shortage and not (section.further_tests and rows.num_rows and self._reference_rows):
            return head | unmeasured("INSUFFICIENT_DATA", shortage)

        judgement = self._judge(rows, _alpha(section))
        features = [{"feature": name} | judgement.figures(name) for name in judgement.readings]
        status = (
            unmeasured("INSUFFICIENT_DATA", shortage, judgement.findings) if shortage else _status(section, features)
        )
        return head | status | judgement.summary() | {"feature_results": features}


def _section(policy: Policy) -> InputPolicy:
    assert policy.input
    return policy.input


def _alpha(section: InputPolicy) -> float | None:
    """Of the whole check, where every test has one."""
    if not section.further_tests or not section.categorical_alpha:
        return None
    numeric, categorical = bool(section.numeric_features), bool(section.categorical_features)
    return section.numeric_ks_alpha * numeric + section.categorical_alpha * categorical + section.further_tests.alpha


def _status(section: InputPolicy, features: list[Result]) -> Result:
    drifted = [feature["feature"] for feature in features if feature["finding"]]
    states = {feature["feature"]: feature.get("state") for feature in features}
    if absent := sorted({*section.numeric_features, *section.categorical_features} - states.keys()):
        status = unmeasured("INSUFFICIENT_DATA", "required feature columns missing", drifted)
        return status | {"missing_columns": absent}
    if names := [name for name, state in states.items() if state == "ERROR"]:
        return unmeasured("ERROR", f"values that the policy does not list, in {', '.join(names)}", drifted)
    excused = set(section.sparse_features or ()).difference(drifted) if None in states.values() else ()
    if names := [name for name, state in states.items() if state and name not in excused]:
        return unmeasured("INSUFFICIENT_DATA", f"too few usable values in {', '.join(names)}", drifted)
    return measured(drifted)


CHECK = InputCheck
