"""The input check's figures, and its reasons for giving no verdict."""

from collections.abc import Sequence

from driftseal.checks.features.result import FeatureSetResult
from driftseal.checks.result import Movement
from driftseal.checks.statement import Statement
from driftseal.rows import layout


class InputResult(FeatureSetResult):
    reference_rows: int = 0
    live_rows: int = 0
    missing_columns: list[str] = []

    def movement(self) -> Movement:
        return Movement(
            inputs=self.change(self.finding_features),
            inputs_within_ordinary=self.changed_within_ordinary,
        )

    @property
    def absent_features(self) -> Sequence[str]:
        return self.missing_columns

    def columns_of(self, feature: str) -> Sequence[str]:
        return [layout.numeric(feature), layout.categorical(feature)]


class ColumnsMissing(Statement):
    code: str = "columns_missing"

    advice = "Send the policy's columns under their own names."

    def sentence(self) -> str:
        return "required feature columns missing"  # the standard's own words


class ValuesNotInPolicy(Statement):
    code: str = "values_not_in_policy"
    features: list[str]

    advice = "Correct those values at the sender, or publish a policy that lists them."
    is_error = True

    def sentence(self) -> str:
        return f"values that the policy does not list, in {', '.join(self.features)}"
