"""The top-k check's figures, and its reasons for giving no verdict."""

from driftseal.checks.approval import is_model_feature
from driftseal.checks.result import Movement, Result, least_p_value
from driftseal.checks.statement import AnyStatement, Figures, Statement, joined

_MEANINGS = {
    "topk_mass": "probability inside the top k",
    "missing_probability_mass": "probability outside the top k",
    "conditional_topk_entropy_nats": "entropy among the returned candidates",
    "top1_top2_probability_margin": "lead of the first candidate over the second",
}


class Denominators(Figures):
    """How many responses and positions one side has, and how many could be used."""

    responses: int
    usable_responses: int
    responses_with_another_binding: int
    positions: int
    usable_positions: int
    clamped_positions: int
    unusable_positions: dict[str, int]


class SeriesTest(Figures):
    """The KS test of one statistic of one feature, such as each response's lowest entropy."""

    reference_mean: float
    live_mean: float
    ks_statistic: float
    p_value: float
    corrected_alpha: float
    finding: bool


class FeatureTests(SeriesTest):
    """All statistics of a feature. The inherited figures are those of the one that moved most."""

    feature: str
    statistic: str
    statistics: dict[str, SeriesTest]


class ChangedField(Figures):
    """How many responses contradict a field of the binding, and their commonest values."""

    responses: int
    values: dict[str, int]


class TopKResult(Result):
    top_k: int = 0
    binding: dict[str, str] = {}
    changed_fields: dict[str, ChangedField] = {}
    missing_fields: dict[str, int] = {}
    reference: Denominators | None = None
    live: Denominators | None = None
    feature_results: list[FeatureTests] = []

    def headline(self) -> str:
        if any(map(is_model_feature, self.finding_features)):
            return "A model that is not approved answered."
        return "Token probabilities drifted."

    def movement(self) -> Movement:
        return Movement(outputs=self.change(self.finding_features))

    @property
    def least_p_value(self) -> float | None:
        return least_p_value((each.finding, each.p_value) for each in self.feature_results)


class SeriesMeans(Statement):
    code: str = "series_means"
    feature: str
    statistic: str
    reference: float
    live: float

    def sentence(self) -> str:
        feature, space, binding = self.feature.partition(" ")
        return (
            f"{series_in_words(self.statistic, feature)} averages {self.live:.4g}, "
            f"against {self.reference:.4g} in the reference{space}{binding}."
        )


def series_in_words(statistic: str, feature: str) -> str:
    """The feature may be followed by its binding."""
    name, space, binding = feature.partition(" ")
    return f"A response's {statistic} {_MEANINGS[name]}{space}{binding}"


class BindingChanged(Statement):
    code: str = "binding_changed"
    field: str
    values: list[str]
    approved: str | None
    changed: int
    responses: int

    advice = "Go back to the approved model and settings, or publish a baseline for these."
    is_error = True

    def sentence(self) -> str:
        values = " or ".join(map(repr, self.values))
        approved = "none" if self.approved is None else repr(self.approved)
        return (
            f"{self.field} is {values} in {self.changed:,} of {self.responses:,} responses, "
            f"and the policy approves {approved}"
        )


class RevisionsMixed(Statement):
    code: str = "revisions_mixed"
    revisions: list[str]

    advice = "Send each revision of the model to a monitor of its own."
    is_error = True

    def sentence(self) -> str:
        return "the window mixes the model revisions " + " and ".join(map(repr, self.revisions))


class BindingIncomplete(Statement):
    code: str = "binding_incomplete"
    responses_by_field: dict[str, int]

    advice = "Declare those fields in the producer's binding."

    def sentence(self) -> str:
        lacking = sorted(self.responses_by_field.items())
        parts = [f"{field} in {count:,} responses" for field, count in lacking]
        return "the binding lacks " + ", ".join(parts)


class ReferenceHasOtherBinding(Statement):
    code: str = "reference_has_other_binding"
    changes: list[AnyStatement]

    advice = "Publish a reference that was made with the policy's binding."

    def sentence(self) -> str:
        return f"in the reference, {joined(self.changes)}"


class FewUsableResponses(Statement):
    code: str = "few_usable_responses"
    usable: int
    responses: int

    advice = "Ask the model for its top-k log probabilities in every request."

    def sentence(self) -> str:
        return f"only {self.usable:,} of {self.responses:,} responses have a usable position"


class FewUsablePositions(Statement):
    code: str = "few_usable_positions"
    usable: int
    positions: int
    unusable: dict[str, int]

    advice = "Ask the model for its top-k log probabilities in every request."

    def in_words(self) -> str:
        by_reason = sorted(self.unusable.items())
        parts = [f"{count:,} {reason.replace('_', ' ')}" for reason, count in by_reason]
        detail = f" ({', '.join(parts)})" if parts else ""
        return f"{self.usable:,} of {self.positions:,} positions are usable{detail}"

    def sentence(self) -> str:
        return f"only {self.in_words()}"


class UnusableShareRose(Statement):
    code: str = "unusable_share_rose"
    cause: str
    usual: float
    live: float

    advice = "Ask the model for its top-k log probabilities in every request."

    def sentence(self) -> str:
        return (
            f"{self.live:.1%} of a response's positions are {self.cause.replace('_', ' ')}, "
            f"where up to {self.usual:.1%} is usual"
        )
