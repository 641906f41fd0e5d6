"""The `[ood]` section of a policy, which registers the check."""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from driftseal.checks.definition import CheckDefinition
from driftseal.checks.ood.result import OodResult
from driftseal.checks.vectors.policy import MOST_DIMENSIONS, VectorPolicy
from driftseal.contracts.section import Alpha, Share
from driftseal.rows.layout import NOTHING, Layout

OodTest = Literal["count", "tail", "extreme"]


class OodPolicy(VectorPolicy):
    """Responses whose embeddings are unlike any in the reference."""

    definition = CheckDefinition(
        title="Unfamiliar inputs",
        result=OodResult,
        implementation="driftseal.checks.ood.check:OodCheck",
        is_suggested=lambda _, columns: columns.embedding,
    )

    neighbours: int = Field(ge=1, le=1_000, strict=True)
    """A response's score is its mean cosine distance to this many nearest reference rows."""
    components: Annotated[int, Field(ge=1, le=MOST_DIMENSIONS, strict=True)] | None = None
    """Distances are measured after PCA to this many components. By default there is no PCA."""
    percentile: float = Field(ge=50, le=100, strict=True)
    """A response is flagged above this percentile of the reference's own leave-self-out scores."""
    listed_rows: int = Field(ge=0, le=1_000, strict=True)
    """How many flagged responses a window lists, worst first. Its segments share as many again."""
    alphas: dict[OodTest, Alpha] = Field(min_length=1)
    """The tests of whether a window holds more far rows than chance allows, each with its share of
    the false alarms. count goes by the flagged rows; tail by the ranks of the highest scores;
    extreme by how far a few lie beyond all of the reference's."""
    minimum_effects: dict[OodTest, Share] = {}
    """A smaller excess, as a share of the window, is no finding, whatever its p-value."""

    def layout(self) -> Layout:
        return replace(NOTHING, embedding=True)

    def effect_floor(self, feature: str) -> float | None:
        return min(self.minimum_effects.values(), default=None)
