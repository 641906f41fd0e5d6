from typing import Annotated, Self

from pydantic import Field, model_validator

from driftseal.contracts.names import Text
from driftseal.contracts.policy.section import Alpha, Count, Section, Share


class Binding(Section):
    """What must have produced the numbers. A response that differs never gives a clean result."""

    provider: Text | None = None
    """Who serves the model."""
    endpoint: Text | None = None
    """The approved route."""
    model: Text | None = None
    """The model's name."""
    revision: Text | None = None
    """The revision of the model or its deployment."""
    tokenizer: Text | None = None
    """The tokenizer's name."""
    api_version: Text | None = None
    """The version of the API or server."""
    sampling: Text | None = None
    """The request's sampling settings."""
    requested_top_k: Text | None = None
    """How many candidates the request asks for."""
    logprobs_mode: Text | None = None
    """Where the server takes the values, such as raw or post_temperature."""
    population: Text | None = None
    """Which tokens come back: generated, or prompt+generated."""

    @property
    def stated(self) -> dict[str, str]:
        return self.model_dump(exclude_none=True)

    @property
    def unstated(self) -> list[str]:
        return [name for name, value in self if not value]


BINDING_FIELDS = tuple(Binding.model_fields)


class TopKPolicy(Section):
    """Drift in top-k log probabilities (AID-D-002.001-G003)."""

    top_k: Annotated[int, Field(ge=2, le=1_000, strict=True)]
    """How many candidates of each position are measured. A position with fewer is short."""
    alpha: Alpha
    """Shared equally among 12 KS tests: of each feature's mean, lowest and highest value in a response."""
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
            raise ValueError(f"binding.requested_top_k must be a whole number, and at least top_k ({self.top_k})")
        if "logits" in (self.binding.logprobs_mode or ""):
            raise ValueError("binding.logprobs_mode: logits are not log probabilities")
        return self
