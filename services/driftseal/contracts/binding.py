"""What produces an LLM's log probabilities."""

from driftseal.contracts.names import Text
from driftseal.contracts.section import Section


class Binding(Section):
    """What must have produced the numbers. A response that differs is not compared."""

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
