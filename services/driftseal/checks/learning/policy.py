"""The `[learning]` section of a policy, which registers the check."""

from datetime import timedelta
from typing import Annotated

from pydantic import Field

from driftseal.checks.definition import CheckDefinition, CheckSection
from driftseal.checks.learning.result import LearningResult
from driftseal.contracts.section import Names
from driftseal.contracts.time import Duration
from driftseal.rows.layout import Layout


class LearningPolicy(CheckSection):
    """What is stored, and not yet checked, so that `driftseal accept` can make its baseline."""

    definition = CheckDefinition(
        title="Learning",
        result=LearningResult,
        implementation="driftseal.checks.learning.check:LearningCheck",
        is_suggested=lambda features, columns: False,
    )

    period: Annotated[Duration, Field(gt=0)]
    """How much traffic is enough, from the first window that has rows."""
    numeric: Names
    """Features that are numbers."""
    categorical: Names
    """Features that are categories."""
    segments: Names
    """Columns whose values will also be checked on their own."""
    output: bool
    """Whether the model's label, score and class probabilities are stored."""
    topk: bool
    """Whether top-k log probabilities are stored."""
    embedding: bool
    """Whether a response's one embedding is stored."""
    input_embeddings: Names
    """Named embeddings of requests."""
    output_embeddings: Names
    """Named embeddings of answers."""

    def is_enough(self, learned_for: timedelta) -> bool:
        return learned_for >= timedelta(microseconds=self.period)

    def layout(self) -> Layout:
        return Layout(
            numeric=tuple(self.numeric),
            categorical=(*self.categorical, *self.segments),
            output=self.output,
            topk=self.topk,
            embedding=self.embedding,
            embeddings=(*self.input_embeddings, *self.output_embeddings),
        )
