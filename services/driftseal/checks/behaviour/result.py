"""The behaviour check's figures and words."""

from collections.abc import Sequence

from driftseal.checks.approval import is_model_feature
from driftseal.checks.features.result import FeatureSetResult
from driftseal.checks.result import Movement
from driftseal.checks.statement import Figures, Statement
from driftseal.contracts.spelling import listed
from driftseal.rows import layout
from driftseal_client.llm import behaviour
from driftseal_client.llm.behaviour import BROKEN_JSON
from driftseal_client.llm.tools import NOT_OFFERED, is_digest

TOOL = "tool:"
STRAY_SETTINGS = "stray_settings"
THE_REST = "the rest"  # the responses that a share leaves

_OF_INPUTS = ("input_tokens", "cached_tokens")
_SHARES = {
    "error": "calls fail",
    "interrupted": "calls end before the model has finished",
    "refusal": "responses are refusals",
    "filtered": "responses are stopped by a content filter",
    "cut_off": "responses are cut off at the token limit",
    "tool_call": "responses are tool calls",
    BROKEN_JSON: "answers that should be JSON do not parse",
}
_FACTS = {
    "refusal": "refusals",
    "filtered": "filtered responses",
    "cut_off": "cut-offs",
    "tool_call": "tool calls",
    behaviour.TOOL_NAMES: "which tools are called",
    BROKEN_JSON: "whether JSON parses",
}
# Each quantity's subject, its words for less and more, and its unit.
_QUANTITIES = {
    "input_tokens": ("Prompts are", "shorter", "longer", "tokens"),
    "cached_tokens": ("The cached part of prompts is", "shorter", "longer", "tokens"),
    "output_tokens": ("Answers are", "shorter", "longer", "tokens"),
    "reasoning_tokens": ("Reasoning is", "shorter", "longer", "tokens"),
    "latency": ("Responses are", "faster", "slower", "s"),
    "first_token": ("The first token comes", "sooner", "later", "s"),
}


def feature_name(series: str, binding: str | None) -> str:
    """`binding` is None where the policy has only one."""
    return f"{series} ({binding})" if binding else series


def label_of_strays(model: str) -> str:
    return f"{model}, stray settings"


def series_of(feature: str) -> str:
    return feature.partition(" ")[0]


class BindingCounts(Figures):
    model: str
    sampling: str | None
    reference: int
    live: int


class BehaviourResult(FeatureSetResult):
    bindings: list[BindingCounts] = []
    unapproved_models: dict[str, int] = {}
    stray_responses: int = 0

    def headline(self) -> str:
        if any(map(is_model_feature, self.finding_features)):
            return "A model that is not approved answered."
        return "The model's behaviour changed."

    def movement(self) -> Movement:
        inputs = [name for name in self.finding_features if series_of(name) in _OF_INPUTS]
        outputs = [name for name in self.finding_features if name not in inputs]
        # Prompts of the usual length may still be other prompts, so inputs are never called steady.
        return Movement(inputs="moved" if inputs else None, outputs=self.change(outputs))

    def columns_of(self, feature: str) -> Sequence[str]:
        series = series_of(feature)
        if series in _QUANTITIES:
            return [layout.numeric(f"{behaviour.PREFIX}.{series}")]
        if is_model_feature(feature):
            return [layout.categorical(behaviour.MODEL)]
        if series.startswith(TOOL):
            return [layout.categorical(behaviour.TOOLS)]
        columns = {BROKEN_JSON: behaviour.JSON, STRAY_SETTINGS: behaviour.SAMPLING}
        return [layout.categorical(columns.get(series, behaviour.OUTCOME))]


def _under(binding: str | None) -> str:
    return f" for {binding}" if binding else ""


class ResponseShareChanged(Statement):
    code: str = "response_share_changed"
    series: str
    binding: str | None
    reference: float
    live: float

    def sentence(self) -> str:
        against = f"against {self.reference:.1%} in the reference{_under(self.binding)}"
        if not self.series.startswith(TOOL):
            return f"{self.live:.1%} of {_SHARES[self.series]}, {against}."
        tool = self.series.removeprefix(TOOL)
        if tool == NOT_OFFERED:
            return f"{self.live:.1%} of responses call a tool that was not offered, {against}."
        sentence = f"{self.live:.1%} of responses call the tool {tool}, {against}."
        if not self.live:
            sentence = f"The tool {tool} is no longer called: in 0% of responses, {against}."
        if is_digest(tool):
            sentence += " No request listed it. To see its name, list it under `behaviour.tools`."
        return sentence


class QuantityChanged(Statement):
    code: str = "quantity_changed"
    series: str
    binding: str | None
    statistic: str  # "median", or "mean" where the median stayed
    reference: float
    live: float

    def sentence(self) -> str:
        subject, less, more, unit = _QUANTITIES[self.series]
        direction = less if self.live < self.reference else more
        return (
            f"{subject} {direction}: a {self.statistic} of {self.live:,.6g} {unit}, "
            f"against {self.reference:,.6g} in the reference{_under(self.binding)}."
        )


class StraySettingsRose(Statement):
    code: str = "stray_settings_rose"
    live: float
    examples: list[str]

    def sentence(self) -> str:
        return (
            f"{self.live:.1%} of responses have settings that the policy does not list, "
            f"such as {' and '.join(map(repr, self.examples))}."
        )


class ModelUnnamed(Statement):
    code: str = "model_unnamed"
    unnamed: int
    responses: int

    advice = "Have the server or the instrumentation report the model that answered."

    def sentence(self) -> str:
        return f"{self.unnamed:,} of {self.responses:,} responses do not name their model"


class FactsUnseen(Statement):
    """The reference's records showed them, and the window's do not."""

    code: str = "facts_unseen"
    facts: list[str]

    advice = (
        "To see refusals, call `observe_llm` or use OpenInference's instrumentation. "
        "To see tools and JSON, export message content. To do without, set "
        '`policy.behaviour.unwatched` in the monitor file, such as to ["refusal"].'
    )

    def sentence(self) -> str:
        words = listed([_FACTS[fact] for fact in self.facts], len(_FACTS))
        return f"the records of these calls do not show {words}"


class FactsNeverSeen(FactsUnseen):
    """The reference's records did not show them either, so nothing has broken."""

    code: str = "facts_never_seen"

    is_blind_spot = True


class QuantitiesAbsent(Statement):
    code: str = "quantities_absent"
    features: list[str]

    advice = "Send those numbers as the reference had them, or take them off `quantities`."

    def sentence(self) -> str:
        return f"too few responses give {', '.join(self.features)}"
