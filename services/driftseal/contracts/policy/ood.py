from typing import Literal

from pydantic import Field

from driftseal.contracts.policy.section import Alpha, Share
from driftseal.contracts.policy.vectors import VectorPolicy

OodTest = Literal["count", "tail"]


class OodPolicy(VectorPolicy):
    """Responses whose embeddings are unlike any in the reference."""

    neighbours: int = Field(ge=1, le=1_000, strict=True)
    """A response's score is its mean cosine distance to this many nearest reference rows."""
    percentile: float = Field(ge=50, le=100, strict=True)
    """A response is flagged above this percentile of the reference's own leave-self-out scores."""
    listed_rows: int = Field(ge=0, le=1_000, strict=True)
    """How many flagged responses the whole window's result lists, worst first. Its segments share as many again."""
    alphas: dict[OodTest, Alpha] = Field(min_length=1)
    """The tests of whether a window holds more far rows than chance allows, each with its share of the false alarms.
    count goes by the flagged rows; tail by the ranks of the highest scores."""
    minimum_effects: dict[OodTest, Share] = {}
    """A smaller excess, as a share of the window, is no finding, whatever its p-value."""
