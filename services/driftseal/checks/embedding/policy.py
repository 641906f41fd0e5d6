"""The `[embedding]` section of a policy, which registers the check."""

from dataclasses import replace
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from driftseal.checks.definition import CheckDefinition
from driftseal.checks.embedding.result import EmbeddingResult, feature_of
from driftseal.checks.vectors.policy import MOST_DIMENSIONS, VectorPolicy
from driftseal.contracts.section import Alpha, Share
from driftseal.rows.layout import NOTHING, Layout

EmbeddingTest = Literal[
    "ks",
    "cvm",
    "anderson_darling",
    "reconstruction",
    "mmd",
    "pca_mmd",
    "classifier",
    "topics",
    "common_vectors",
    "uncertainty",
    "label_parity",
]
PERMUTATION_TESTS: tuple[EmbeddingTest, ...] = ("mmd", "pca_mmd", "classifier", "topics")
MOST_PERMUTATIONS = 100_000


class EmbeddingPolicy(VectorPolicy):
    """Drift in embeddings, as a population."""

    definition = CheckDefinition(
        title="Embeddings",
        result=EmbeddingResult,
        implementation="driftseal.checks.embedding.check:EmbeddingCheck",
        is_suggested=lambda _, columns: columns.embedding,
    )

    components: int = Field(ge=1, le=MOST_DIMENSIONS, strict=True)
    """PCA keeps this many. Half of the reference fits it, and windows are tested on the rest."""
    correction: Literal["bonferroni", "fdr"]
    """How ks, cvm and anderson_darling correct for many components: "bonferroni" or "fdr"."""
    permutations: Annotated[int, Field(ge=1, le=MOST_PERMUTATIONS, strict=True)]
    """The most that a kernel test may take. It stops early on a clearly ordinary window."""
    maximum_kernel_rows: int = Field(ge=2, le=8_000, strict=True)
    """The kernel tests (mmd, pca_mmd, classifier, topics) sample this many rows of each side."""
    class_alpha: Alpha | None = None
    """On drift, the level of the tests that tell label shift from covariate shift."""
    alphas: dict[EmbeddingTest, Alpha] = Field(min_length=1)
    """The tests to run, each with its share of the false alarms. Any of ks, cvm, anderson_darling,
    reconstruction, mmd, pca_mmd (MMD after PCA), classifier, topics, common_vectors, uncertainty
    (needs class probabilities) and label_parity (needs labels or probabilities)."""
    minimum_effects: dict[EmbeddingTest, Share] = {}
    """A smaller effect is no finding, whatever its p-value."""

    @model_validator(mode="after")
    def _alphas_are_within_reach(self) -> Self:
        for name in PERMUTATION_TESTS:
            if self.alphas.get(name, 1) * (self.permutations + 1) < 1:
                raise ValueError(
                    f"{self.permutations} permutations cannot reach the alpha of {name}"
                )
        return self

    def layout(self) -> Layout:
        return replace(NOTHING, output=True, embedding=True)

    def effect_floor(self, feature: str) -> float | None:
        floors = self.minimum_effects.items()
        return min((floor for test, floor in floors if feature_of(test) == feature), default=None)
