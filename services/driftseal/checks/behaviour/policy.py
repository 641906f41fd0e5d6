"""The `[behaviour]` section of a policy, which registers the check."""

from typing import Annotated, Literal

from pydantic import Field

from driftseal.checks.behaviour.result import BehaviourResult
from driftseal.checks.calibration.policy import Calibration
from driftseal.checks.definition import CheckDefinition, CheckSection
from driftseal.contracts.names import Text
from driftseal.contracts.section import Alpha, Count, Section, Share
from driftseal.rows import behaviour
from driftseal.rows.layout import Layout
from driftseal_client.llm.behaviour import OUTCOME
from driftseal_client.llm.tools import NAME_PATTERN

MOST_BINDINGS = 100
Quantity = Literal[
    "input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens", "latency", "first_token"
]
Fact = Literal["refusal", "filtered", "cut_off", "tool_call", "tools", "broken_json"]
ToolName = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]


class ApprovedModel(Section):
    """A model under some sampling settings."""

    model: Text
    """As its responses name it, or __MISSING__ where they name none."""
    sampling: Text | None = None
    """Without this, any settings that are not listed for the model."""


class BehaviourPolicy(CheckSection):
    """Drift in an LLM's outcomes, tools, tokens and speed. It needs no log probabilities."""

    definition = CheckDefinition(
        title="Behaviour",
        result=BehaviourResult,
        implementation="driftseal.checks.behaviour.check:BehaviourCheck",
        is_suggested=lambda features, _: OUTCOME in features.categorical,
    )

    bindings: Annotated[list[ApprovedModel], Field(min_length=1, max_length=MOST_BINDINGS)]
    """Each is compared only with its own reference rows. Any other model is a finding."""
    quantities: list[Quantity]
    """The numbers that are compared."""
    tools: Annotated[list[ToolName], Field(max_length=1_000)] = []
    """Names for the tools that no request listed, which are stored as digests."""
    unwatched: list[Fact] = []
    """Facts that the route's records do not show, and without which a window may be clean."""
    alpha: Alpha
    """Half is for the length of answers. Outcomes, tools and other quantities share the rest."""
    minimum_effect: Share
    """A smaller JS distance of a share, or KS distance of a quantity, is no finding."""
    minimum_time_ratio: Annotated[float, Field(ge=1)]
    """The factor by which a time's median or ninth decile must also change."""
    minimum_time_change: Annotated[float, Field(ge=0)]
    """And by how many seconds."""
    minimum_reference_responses: Count
    """A binding with fewer reference responses is approved, but gets no clean result."""
    minimum_live_responses: Count
    """Nor does one with fewer responses in a window."""
    minimum_compared_share: Share
    """Of a window's responses, the share that must come from bindings with enough of both."""
    maximum_stray_share: Share
    """A greater share of responses with settings that are not listed is a finding, if it rose."""
    calibration: Calibration | None = None

    @property
    def labels(self) -> list[str | None]:
        """As little of each binding as tells it from the others."""
        if len(self.bindings) == 1:
            return [None]
        models = [binding.model for binding in self.bindings]
        labels: list[str | None] = []
        for binding in self.bindings:
            if models.count(binding.model) == 1:
                labels.append(binding.model)
            else:
                labels.append(f"{binding.model}, {binding.sampling or 'other settings'}")
        return labels

    def layout(self) -> Layout:
        return behaviour.LAYOUT

    def effect_floor(self, feature: str) -> float | None:
        return self.minimum_effect
