"""The output check's figures, and its reasons for giving no verdict."""

from collections.abc import Sequence

from driftseal.checks.features.result import FeatureSetResult
from driftseal.checks.result import Movement
from driftseal.checks.statement import Statement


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
