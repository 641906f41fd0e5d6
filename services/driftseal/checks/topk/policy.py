"""The `[topk]` section of a policy, which registers the check."""

from dataclasses import replace
from typing import Annotated, Self

from pydantic import Field, model_validator

from driftseal.checks.definition import CheckDefinition, CheckSection
from driftseal.checks.topk.result import TopKResult
from driftseal.contracts.binding import Binding
from driftseal.contracts.section import Alpha, Count, Share
from driftseal.rows.layout import NOTHING, Layout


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
    """Shared equally among 12 KS tests: each feature's mean, lowest and highest in a response."""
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
    binding: Binding = Field(default_factory=Binding)

    @model_validator(mode="after")
    def _binding_can_be_measured(self) -> Self:
        requested = self.binding.requested_top_k
        if requested is not None and not (requested.isdecimal() and int(requested) >= self.top_k):
            raise ValueError(
                f"binding.requested_top_k must be a whole number, and at least top_k ({self.top_k})"
            )
        if "logits" in (self.binding.logprobs_mode or ""):
            raise ValueError("binding.logprobs_mode: logits are not log probabilities")
        return self

    def layout(self) -> Layout:
        return replace(NOTHING, topk=True)

    def effect_floor(self, feature: str) -> float | None:
        return self.minimum_ks_distance
