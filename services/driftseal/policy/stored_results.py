"""Results as a field of a document: each is read as the type of its own check."""

from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

from driftseal.checks.causes import statements as statements  # so that their codes are known
from driftseal.checks.result import Result
from driftseal.policy import CHECKS


def parse_result(stored: Any) -> Result:
    """A check that only a later release has keeps the fields that all results share."""
    if isinstance(stored, Result):
        return stored
    name = stored.get("check") if isinstance(stored, dict) else None
    definition = CHECKS.get(str(name))
    kind = definition.result if definition else Result
    return kind.model_validate(stored)


def _shown(result: Result) -> dict[str, Any]:
    return result.shown_form()


StoredResult = Annotated[
    Result,
    PlainValidator(parse_result),
    PlainSerializer(_shown, return_type=dict[str, Any]),
    WithJsonSchema({"type": "object", "additionalProperties": True}),
]
