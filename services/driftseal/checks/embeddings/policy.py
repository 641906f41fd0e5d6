"""The `[embeddings]` section of a policy, which registers the check."""

from dataclasses import replace
from typing import Self

from pydantic import Field, model_validator

from driftseal.checks.definition import CheckDefinition, CheckSection
from driftseal.checks.embedding.policy import EmbeddingPolicy
from driftseal.checks.embedding.traffic.figures import FEATURE
from driftseal.checks.embeddings.result import EmbeddingsResult, Role
from driftseal.checks.ood.policy import OodPolicy
from driftseal.checks.vectors.policy import VectorPolicy
from driftseal.contracts import limits
from driftseal.contracts.names import Text
from driftseal.contracts.section import Section
from driftseal.rows.layout import NOTHING, Layout


class NamedEmbeddingPolicy(Section):
    role: Role
    embedding: EmbeddingPolicy | None = None
    ood: OodPolicy | None = None

    @property
    def checks(self) -> dict[str, VectorPolicy]:
        sections = {"embedding": self.embedding, "ood": self.ood}
        return {name: section for name, section in sections.items() if section}

    @model_validator(mode="after")
    def _has_work(self) -> Self:
        if not self.checks:
            raise ValueError("it has nothing to check: add the section embedding or ood")
        return self


class EmbeddingsPolicy(CheckSection):
    """Several embeddings of each response, such as its query, its context and its answer."""

    definition = CheckDefinition(
        title="Named embeddings",
        result=EmbeddingsResult,
        implementation="driftseal.checks.embeddings.check:EmbeddingsCheck",
        is_suggested=lambda features, _: features.embeddings,
    )

    named: dict[Text, NamedEmbeddingPolicy] = Field(min_length=1, max_length=limits.EMBEDDINGS)
    """By the name of its column. Each has a role, "input" or "output", and the keys of an
    [embedding] and an [ood] section, with its own dimensions and extractor."""

    @property
    def columns(self) -> dict[str, list[str]]:
        """The keywords with which `fit` suggests this section."""
        outputs = [name for name, each in self.named.items() if each.role == "output"]
        inputs = [name for name in self.named if name not in outputs]
        return {"embedding": inputs, "output_embedding": outputs}

    def layout(self) -> Layout:
        return replace(NOTHING, output=True, embeddings=tuple(self.named))

    def effect_floor(self, feature: str) -> float | None:
        section = self.named[feature].embedding if feature in self.named else None
        return section.effect_floor(FEATURE) if section else None
