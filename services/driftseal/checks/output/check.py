"""A window's labels, scores and probabilities against the reference's, counted from the rows."""

import pyarrow as pa

from driftseal.checks.check import Arrays, CheckSettings
from driftseal.checks.features.categorical import CategoricalFeature
from driftseal.checks.features.feature import Feature, Rules
from driftseal.checks.features.feature_set import FeatureSetCheck
from driftseal.checks.features.judgement import Judgement
from driftseal.checks.features.numeric import NumericFeature
from driftseal.checks.features.result import TooFewValues
from driftseal.checks.output import suggestion
from driftseal.checks.output.answers import (
    HAS_UNLISTED_LABEL,
    LABEL,
    LIKELIEST_CLASS,
    SCORE,
    answer_columns,
    label_names,
    label_vocabulary,
    number_names,
    watched_names,
)
from driftseal.checks.output.label_sets import LabelSets, MembershipFeature, UnlistedLabelsFeature
from driftseal.checks.output.policy import NumbersPolicy, OutputPolicy
from driftseal.checks.output.result import LabelsNotInPolicy, OutputResult
from driftseal.checks.output.revisions import CanaryTest, Revisions
from driftseal.checks.statement import Statement
from driftseal.checks.window import Window
from driftseal.contracts.names import MISSING
from driftseal.rows import layout
from driftseal.rows.coded import CodedRows
from driftseal.rows.vocabulary import Vocabulary

_LABEL_FIGURES = (
    "jensen_shannon_distance",
    "p_value",
    "most_changed",
    "live_unlisted",
    "unlisted_values",
)


class OutputCheck(FeatureSetCheck[OutputPolicy]):
    """The same tests as the input check's, on the columns that `answers` makes."""

    method = "output/2"
    suggest = staticmethod(suggestion.suggest)
    columns = staticmethod(answer_columns)

    @staticmethod
    def source(name: str) -> str:
        return layout.SCORE if name == SCORE else layout.PROBABILITIES

    @staticmethod
    def feature(
        section: OutputPolicy, name: str, column: pa.ChunkedArray, reference: pa.Table
    ) -> Feature:
        if section.numbers and name in number_names(section):
            return _number_feature(section, section.numbers, name, column)
        rules = _label_rules(section)
        if not section.label_sets:
            return CategoricalFeature(rules, column, label_vocabulary(section), places=8)
        if name != HAS_UNLISTED_LABEL:
            return MembershipFeature(rules, column)
        sets = LabelSets(reference[layout.LABEL], label_vocabulary(section))
        return UnlistedLabelsFeature(rules, column, sets)

    def __init__(
        self, settings: CheckSettings[OutputPolicy], reference: pa.Table, prepared: Arrays
    ) -> None:
        super().__init__(settings, reference, prepared)
        self._revisions = Revisions(CodedRows(reference), settings.surrogate)

    def measure(self, window: Window) -> OutputResult:
        section = self._section
        rows = window.rows
        result = OutputResult(
            schema_version="aidefend.output_distribution_drift.v1",
            policy_version=section.policy_version,
            reference_count=self._reference_rows if self._features.features else 0,
        )
        judgement = None
        if rows.num_rows and self._reference_rows:
            judgement, result = self._judge(window, result, _total_alpha(section))
        is_judged = judgement is not None and bool(judgement.all_stats)
        has_outputs = is_judged or bool(self.columns(section, rows))
        result = result.but(live_count=window.size if has_outputs else 0)
        if section.labels and not section.label_sets:
            result = self._with_label_counts(result, section.labels, rows, judgement)
        too_few = self._too_few(
            "outputs",
            result.live_count,
            section.minimum_reference_count,
            section.minimum_live_count,
        )
        if not judgement or (too_few and not section.further_tests):
            return result.concluded(reasons=too_few)

        result = judgement.added_to(result, self._few_rows(window.size, too_few))
        of_label = result.feature_figures.get(LABEL, {})
        repeated = {key: value for key, value in of_label.items() if key in _LABEL_FIGURES}
        result = result.but(**repeated)
        result = result.concluded(judgement.findings, too_few or _unmeasured(section, result))
        if not section.revisions:
            return result
        canaries = self._revisions.findings(window.coded, section.revisions)
        return _with_canaries(result, canaries, section.revisions.alpha) if canaries else result

    def _with_label_counts(
        self, result: OutputResult, labels: list[str], rows: pa.Table, judgement: Judgement | None
    ) -> OutputResult:
        """The standard gives these even where there are too few rows to judge."""
        reference = [0] * len(labels)
        live = [0] * len(labels)
        feature = self._features.features.get(LABEL)
        if isinstance(feature, CategoricalFeature):
            reference = feature.reference.listed.tolist()
            stats = judgement.all_stats.get(LABEL) if judgement else None
            if stats and stats.counts is not None:
                live = stats.counts.tolist()
            elif result.live_count and layout.LABEL in rows.schema.names:
                column = self.columns(self._section, rows)[LABEL]
                live = feature.vocabulary.count(column).listed.tolist()
        return result.but(
            labels=list(labels),
            threshold=self._section.maximum_js_distance,
            reference_counts=reference,
            live_counts=live,
        )


def _with_canaries(result: OutputResult, canaries: list[CanaryTest], alpha: float) -> OutputResult:
    """Each is a feature of its own, so that a case of one revision hides no other."""
    effects = result.effects | {each.name: each.effect for each in canaries}
    drifted = [*result.finding_features, *(each.name for each in canaries)]
    result = result.but(
        effects=effects,
        effect=max(effects[name] for name in drifted),
        explanations=result.explanations | {each.name: each.cause.statement for each in canaries},
        causes=[each.cause for each in canaries],
    )
    if result.alpha and result.corrected_p_value is not None:
        corrected = min(each.p_value for each in canaries) * result.alpha / alpha
        result = result.but(corrected_p_value=round(min(result.corrected_p_value, corrected), 8))
    return result.concluded(drifted, result.reasons)


def _label_rules(section: OutputPolicy) -> Rules:
    return Rules(
        alpha=section.alpha / len(label_names(section)) if section.alpha else None,
        minimum_distance=section.maximum_js_distance or 0.0,
        further=section.further_tests,
        features=len(watched_names(section)),
        calibrated=bool(section.calibration),
        maximum_other_rate=section.maximum_other_rate,
    )


def _number_feature(
    section: OutputPolicy, numbers: NumbersPolicy, name: str, reference: pa.ChunkedArray
) -> Feature:
    rules = Rules(
        alpha=numbers.alpha / len(number_names(section)),
        minimum_distance=numbers.minimum_ks_distance,
        further=section.further_tests,
        features=len(watched_names(section)),
        calibrated=bool(section.calibration),
        maximum_gap_change=numbers.maximum_missing_rate_delta,
        minimum_observed=numbers.minimum_observed_values,
        tolerance=numbers.value_tolerance,
    )
    if name != LIKELIEST_CLASS:
        return NumericFeature(rules, reference)
    classes = [*map(str, range(numbers.classes or 0)), MISSING]
    return CategoricalFeature(rules, reference, Vocabulary(classes, ignore_spelling=False))


def _unmeasured(section: OutputPolicy, result: OutputResult) -> list[Statement]:
    figures = result.feature_figures
    unlisted = figures.get(LABEL, {}).get("not_in_policy")
    if unlisted:
        return [LabelsNotInPolicy(labels=unlisted)]
    measured = {name for name in figures if "state" not in figures[name]}
    names = [name for name in watched_names(section) if name not in measured]
    return [TooFewValues(features=names)] if names else []


def _total_alpha(section: OutputPolicy) -> float | None:
    """None unless every test has an alpha."""
    if not section.further_tests or (section.labels and not section.alpha):
        return None
    numbers = section.numbers.alpha if section.numbers else 0
    revisions = section.revisions.alpha if section.revisions else 0
    return (section.alpha or 0) + numbers + revisions + section.further_tests.alpha
