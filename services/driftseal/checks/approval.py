"""What the checks of an LLM route say of responses from outside the approved bindings."""

import heapq
from collections.abc import Iterable, Mapping

from driftseal.checks.statement import Statement

_MODEL = "model:"
_NAMED_MODELS = 20


class ModelNotApproved(Statement):
    code: str = "model_not_approved"
    model: str
    count: int
    responses: int

    def sentence(self) -> str:
        return (
            f"The model {self.model} is not approved, "
            f"and gave {self.count:,} of {self.responses:,} responses."
        )


class FewCompared(Statement):
    code: str = "few_compared"
    compared: int
    responses: int

    advice = "Choose a longer window, or publish a baseline for the bindings that are in use."

    def sentence(self) -> str:
        return (
            f"only {self.compared:,} of {self.responses:,} responses come from an approved binding "
            "with enough responses to compare"
        )


def is_model_feature(feature: str) -> bool:
    return feature.startswith(_MODEL)


def unapproved_models(features: Iterable[str]) -> list[str]:
    return [feature.removeprefix(_MODEL) for feature in features if is_model_feature(feature)]


def unapproved(counts: Mapping[str, int], responses: int) -> dict[str, ModelNotApproved]:
    """A finding for each of the commonest models, by a feature that names it."""
    commonest = heapq.nsmallest(_NAMED_MODELS, counts, key=lambda model: (-counts[model], model))
    return {
        _MODEL + model: ModelNotApproved(model=model, count=counts[model], responses=responses)
        for model in commonest
    }
