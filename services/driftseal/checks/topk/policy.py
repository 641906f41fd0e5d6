"""The `[topk]` section of a policy, which registers the check."""

from dataclasses import replace
from typing import Annotated, Self

from pydantic import Field, model_validator

from driftseal.checks.definition import CheckDefinition, CheckSection
from driftseal.checks.topk.result import TopKResult
from driftseal.contracts.binding import Binding
from driftseal.contracts.section import Alpha, Count, Names, Share
from driftseal.rows.layout import NOTHING, Layout

MOST_BINDINGS = 20


class TopKPolicy(CheckSection):
    """Drift in top-k log probabilities (AID-D-002.001-G003)."""

    definition = CheckDefinition(
        title="Token probabilities",
        result=TopKResult,
        implementation="driftseal.checks.topk.check:TopKCheck",
        is_suggested=lambda _, columns: columns.logprobs,
    )

    top_k: Annotated[int, Field(ge=2, le=1_000, strict=True)]
    """How many candidates of each position are measured. A position with fewer is short."""
    alpha: Alpha
    """Shared equally among 12 KS tests a binding: each feature's mean, lowest and highest."""
    minimum_ks_distance: Share
    """A smaller KS distance is no finding, whatever its p-value."""
    minimum_reference_responses: Count
    """With fewer usable reference responses the result is INSUFFICIENT_DATA."""
    minimum_live_responses: Count
    """With fewer usable responses in a window the result is INSUFFICIENT_DATA."""
    minimum_response_share: Share
    """Of a window's responses, the share that must have a usable position."""
    minimum_position_share: Share
    """Of a window's positions, the share that must be usable."""
    mass_tolerance: Share
    """How far a position's probabilities may sum above 1 before it is invalid."""
    positive_tolerance: Share
    """A log probability up to this far above 0 counts as 0. A higher one is invalid."""
    minimum_mass: Share
    """A position whose probabilities sum to this or less is invalid."""
    padding_logprob: Annotated[float, Field(lt=0)]
    """A value at or below this is a server's filler, and its position is padded."""
    maximum_unusable_rise: Share | None = None
    """How far each reason's share of positions may rise. Without it, by minimum_ks_distance."""
    minimum_compared_share: Share | None = None
    """Of a window's responses, the share that must have an approved binding with enough responses.
    Without it, one response with another binding is an ERROR."""
    models_without_logprobs: Names | None = None
    """Approved models whose responses this check leaves out."""
    further_bindings: Annotated[list[Binding], Field(max_length=MOST_BINDINGS)] | None = None
    """Approved as `binding` is. Each is compared only with its own reference rows."""
    binding: Binding = Field(default_factory=Binding)

    @property
    def bindings(self) -> list[Binding]:
        return [self.binding, *(self.further_bindings or ())]

    @model_validator(mode="after")
    def _bindings_can_be_measured(self) -> Self:
        for binding in self.bindings:
            requested = binding.requested_top_k or str(self.top_k)
            if not requested.isdecimal() or int(requested) < self.top_k:
                raise ValueError(
                    "binding.requested_top_k must be a whole number, "
                    f"and at least top_k ({self.top_k})"
                )
            if "logits" in (binding.logprobs_mode or ""):
                raise ValueError("binding.logprobs_mode: logits are not log probabilities")
            if self.bindings.count(binding) > 1:
                raise ValueError("further_bindings lists a binding twice")
        return self

    def layout(self) -> Layout:
        return replace(NOTHING, topk=True)

    def effect_floor(self, feature: str) -> float | None:
        return self.minimum_ks_distance
