"""What the input and output checks report of their features."""

from collections.abc import Mapping
from typing import Literal

from driftseal.checks.calibration.result import CalibrationUsed
from driftseal.checks.result import Fault, FeatureFigures, Result, least_p_value
from driftseal.checks.slice import Term, slice_in_words
from driftseal.checks.statement import Statement
from driftseal.contracts.names import OTHER

Share = float

# The kind of fault that a test shows, where that is no mere change in the values.
_KINDS = {
    "missing": "missing",
    "invalid": "missing",
    "missing or invalid": "missing",
    "pile_up": "stuck",
    "new_value": "stuck",
}


class FeatureSetResult(Result):
    """The result of a check that is made of features."""

    schema_version: str = ""
    policy_version: str = ""
    calibration: CalibrationUsed | None = None
    feature_results: list[FeatureFigures] = []

    @property
    def feature_figures(self) -> Mapping[str, FeatureFigures]:
        return {figures["feature"]: figures for figures in self.feature_results}

    def faults(self) -> list[Fault]:
        """One of each kind that a feature's failed tests show."""
        all_figures = self.feature_figures
        faults = []
        for fault in super().faults():
            figures = all_figures.get(fault.feature, {})
            tests = figures.get("failed_tests", [])
            p_value = figures.get("corrected_p_value", fault.p_value)
            kinds = dict.fromkeys(_KINDS.get(test, "values") for test in tests) or ["values"]
            faults += [fault._replace(kind=kind, p_value=p_value) for kind in kinds]
        return faults

    @property
    def changed_within_ordinary(self) -> bool:
        """Whether some feature changed beyond chance, but no more than in ordinary windows."""
        return any(figures.get("within_ordinary") for figures in self.feature_results)

    @property
    def least_p_value(self) -> float | None:
        if self.corrected_p_value is not None:
            return self.corrected_p_value
        tested = [figures for figures in self.feature_results if "p_value" in figures]
        return least_p_value((figures["finding"], figures["p_value"]) for figures in tested)


# Why there is no verdict


class TooFewValues(Statement):
    code: str = "too_few_values"
    features: list[str]

    advice = "Send usable values in those columns, or choose a longer window."
    is_shortage = True

    def sentence(self) -> str:
        return f"too few usable values in {', '.join(self.features)}"


# What was seen in a feature that drifted

ValueKind = Literal["missing", "invalid", "missing_or_invalid", "exactly", "not", "above", "below"]


class ShareChanged(Statement):
    code: str = "share_changed"
    kind: ValueKind
    value: float | None  # that the values are exactly, not, above or below
    reference: Share
    live: Share

    def sentence(self) -> str:
        what = self.kind.replace("_", " ")
        if self.value is not None:
            digits = 6 if self.kind in ("above", "below") else 8
            what += f" {self.value:.{digits}g}"
        return f"{self.live:.1%} of values are {what}, {_against(self.reference)}."


def _against(reference: Share) -> str:
    return f"against {reference:.1%} in the reference"


def share_changed(
    kind: ValueKind, reference: Share, live: Share, value: float | None = None
) -> ShareChanged:
    return ShareChanged(kind=kind, value=value, reference=round(reference, 6), live=round(live, 6))


class OffModeValuesChanged(Statement):
    code: str = "off_mode_values_changed"
    mode: float
    reference_median: float
    live_median: float

    def sentence(self) -> str:
        return (
            f"The values that are not {self.mode:.8g} have a median of {self.live_median:.6g}, "
            f"against {self.reference_median:.6g} in the reference."
        )


class OutOfRange(Statement):
    code: str = "out_of_range"
    side: Literal["above", "below"]
    live: Share
    example: float
    reference_least: float
    reference_greatest: float

    def sentence(self) -> str:
        return (
            f"{self.live:.1%} of values are {self.side} the reference's range of "
            f"{self.reference_least:.6g} to {self.reference_greatest:.6g}, "
            f"such as {self.example:.6g}."
        )


class UnlistedValuesRose(Statement):
    code: str = "unlisted_values_rose"
    live: Share
    examples: list[str]

    def sentence(self) -> str:
        examples = ", ".join(map(repr, self.examples)) or OTHER
        return f"{self.live:.1%} of values are not in the policy's list, such as {examples}."


class CategoryShareChanged(Statement):
    code: str = "category_share_changed"
    category: str
    reference: Share
    live: Share

    def sentence(self) -> str:
        return f"{self.category!r} is {self.live:.1%} of values, {_against(self.reference)}."


class CorrelationChanged(Statement):
    code: str = "correlation_changed"
    other_feature: str
    reference: float
    live: float

    def sentence(self) -> str:
        return (
            f"Its rank correlation with {self.other_feature} is {self.live:.2f}, "
            f"against {self.reference:.2f} in the reference."
        )


class SliceChanged(Statement):
    code: str = "slice_changed"
    terms: list[Term]
    distance: Share

    def sentence(self) -> str:
        return f"With {slice_in_words(self.terms)}, {self.distance:.0%} of values have moved."
