"""Each declared feature of a window against the reference's."""

from dataclasses import replace

import pyarrow as pa

from driftseal.checks.features.categorical import CategoricalFeature
from driftseal.checks.features.feature import Feature, Rules
from driftseal.checks.features.feature_set import FeatureSetCheck
from driftseal.checks.features.numeric import NumericFeature
from driftseal.checks.features.result import TooFewValues
from driftseal.checks.input import suggestion
from driftseal.checks.input.policy import FeatureOverride, InputPolicy
from driftseal.checks.input.result import ColumnsMissing, InputResult, ValuesNotInPolicy
from driftseal.checks.window import Window
from driftseal.rows import layout
from driftseal.rows.vocabulary import Vocabulary


class InputCheck(FeatureSetCheck[InputPolicy]):
    """Numbers by the KS test, and categories by JS distance."""

    method = "input/2"
    suggest = staticmethod(suggestion.suggest)
    source = staticmethod(layout.numeric)

    @staticmethod
    def columns(section: InputPolicy, rows: pa.Table) -> dict[str, pa.ChunkedArray]:
        present = dict(zip(rows.schema.names, rows.columns, strict=True))
        places = {name: layout.numeric(name) for name in section.numeric_features}
        places |= {name: layout.categorical(name) for name in section.categorical_features}
        return {name: present[place] for name, place in places.items() if place in present}

    @staticmethod
    def feature(
        section: InputPolicy, name: str, column: pa.ChunkedArray, reference: pa.Table
    ) -> Feature:
        if column.type == pa.float64():
            alpha = section.numeric_ks_alpha / len(section.numeric_features)
            rules = _rules(section, name, alpha)
            return NumericFeature(rules, column)
        alpha = (section.categorical_alpha or 0) / len(section.categorical_features)
        rules = _rules(section, name, alpha)
        vocabulary = Vocabulary(section.categories[name], bool(section.ignore_spelling))
        return CategoricalFeature(rules, column, vocabulary)

    def measure(self, window: Window) -> InputResult:
        section = self._section
        rows = window.size
        result = InputResult(
            schema_version="aidefend.input_drift.v1",
            policy_version=section.policy_version,
            reference_rows=self._reference_rows,
            live_rows=rows,
        )
        too_few = self._too_few(
            "rows", rows, section.minimum_reference_rows, section.minimum_live_rows
        )
        # Too few rows to be called clean can still show a fault.
        can_show_a_fault = section.further_tests and rows and self._reference_rows
        if too_few and not can_show_a_fault:
            return result.concluded(reasons=too_few)

        judgement, result = self._judge(window, result, _total_alpha(section))
        result = judgement.added_to(result, self._few_rows(rows, too_few))
        drifted = list(judgement.findings)
        if too_few:
            return result.concluded(drifted, too_few)
        return _conclude(section, result, drifted)


def _rules(section: InputPolicy, feature: str, alpha: float) -> Rules:
    rules = Rules(
        alpha=alpha or None,
        minimum_distance=section.effect_floor(feature) or 0.0,
        further=section.further_tests,
        features=len(section.numeric_features) + len(section.categorical_features),
        calibrated=bool(section.calibration),
        maximum_gap_change=section.maximum_missing_rate_delta,
        maximum_other_rate=section.maximum_other_rate,
        minimum_observed=section.minimum_observed_values,
        tolerance=section.value_tolerance,
    )
    override = section.override(feature)
    return _overridden(rules, override) if override else rules


def _overridden(rules: Rules, override: FeatureOverride) -> Rules:
    if override.maximum_missing_rate_delta is not None:
        rules = replace(rules, maximum_gap_change=override.maximum_missing_rate_delta)
    if override.maximum_other_rate is not None:
        rules = replace(rules, maximum_other_rate=override.maximum_other_rate)
    if override.minimum_distance is None or rules.further is None:
        return rules
    # Or the further tests would still find the very changes that the override allows.
    floors = {
        key: max(getattr(rules.further, key), override.minimum_distance)
        for key in ("minimum_pile_up", "minimum_out_of_range", "minimum_rare_change")
    }
    return replace(rules, further=rules.further.model_copy(update=floors))


def _total_alpha(section: InputPolicy) -> float | None:
    """None unless every test has an alpha."""
    if not section.further_tests or not section.categorical_alpha:
        return None
    numeric = section.numeric_ks_alpha if section.numeric_features else 0
    categorical = section.categorical_alpha if section.categorical_features else 0
    return numeric + categorical + section.further_tests.alpha


def _conclude(section: InputPolicy, result: InputResult, drifted: list[str]) -> InputResult:
    states = {figures["feature"]: figures.get("state") for figures in result.feature_results}
    absent = {*section.numeric_features, *section.categorical_features} - states.keys()
    if absent:
        return result.but(missing_columns=sorted(absent)).concluded(drifted, [ColumnsMissing()])

    unlisted = [name for name, state in states.items() if state == "ERROR"]
    if unlisted:
        return result.concluded(drifted, [ValuesNotInPolicy(features=unlisted)])

    # A sparse feature may have too few values, so long as some other feature was measured.
    excused: set[str] = set()
    is_any_measured = None in states.values()
    if is_any_measured:
        excused = set(section.sparse_features or ()).difference(drifted)
    unmeasured = [name for name, state in states.items() if state and name not in excused]
    if unmeasured:
        return result.concluded(drifted, [TooFewValues(features=unmeasured)])
    return result.concluded(drifted)
