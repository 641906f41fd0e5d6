"""The output check's figures, and its reasons for giving no verdict."""

from collections.abc import Sequence
from typing import Literal

from driftseal.checks.features.result import FeatureSetResult
from driftseal.checks.result import Movement
from driftseal.checks.statement import Statement
from driftseal.contracts.spelling import category


class OutputResult(FeatureSetResult):
    reference_count: int = 0
    live_count: int = 0

    # The standard gives the label's figures here, as well as in `feature_results`.
    labels: list[str] = []
    reference_counts: list[int] = []
    live_counts: list[int] = []
    threshold: float | None = None
    jensen_shannon_distance: float | None = None
    p_value: float | None = None
    most_changed: str | None = None
    live_unlisted: int = 0
    unlisted_values: dict[str, int] = {}

    def movement(self) -> Movement:
        return Movement(
            outputs=self.change(self.finding_features),
            outputs_within_ordinary=self.changed_within_ordinary,
        )

    def columns_of(self, feature: str) -> Sequence[str]:
        return [f"output.{feature}"]


class LabelsNotInPolicy(Statement):
    code: str = "labels_not_in_policy"
    labels: list[str]

    advice = "Correct those values at the sender, or publish a policy that lists them."
    is_error = True

    def sentence(self) -> str:
        return f"labels that the policy does not list: {', '.join(self.labels)}"


Departure = Literal["higher", "lower", "opposite", "both_ways"]


class RevisionDiffers(Statement):
    code: str = "revision_differs"
    revision: str
    stable: str
    rows: int
    effect: float
    allows_for_inputs: bool
    how: Departure
    output: str
    """The one that differs most, as in "score" or "share of “deny”"."""

    def sentence(self) -> str:
        differs = (
            f"Model revision {category(self.revision)} answers its {self.rows:,} requests "
            f"differently from {category(self.stable)}"
        )
        if self.allows_for_inputs:
            return f"{differs}, even where their inputs are alike: {self._how()}."
        return (
            f"{differs}: {self._how()}. The baseline cannot tell whether other inputs explain that."
        )

    def _how(self) -> str:
        if self.how == "opposite":
            return "its outputs run opposite to what the inputs predict"
        if self.how == "both_ways":
            return "its outputs stray in both directions"
        return f"its {self.output} is {self.how}"
