"""What callers send, and what they are told."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema, with_config
from typing_extensions import TypedDict


def _lenient(about: str, *types: str, **more: Any) -> WithJsonSchema:
    """Documents a field whose wrong values count as invalid, and do not refuse their row."""
    return WithJsonSchema({"description": about, "type": [*types, "null"], **more})


_NUMBERS = {"type": "number"}


@with_config(ConfigDict(extra="forbid"))
class Row(TypedDict, total=False):
    """One model response. The fields are those of `Producer.observe`."""

    id: Annotated[
        Any,
        _lenient(
            "Unique within the monitor. Needed without an Idempotency-Key.", "string", "integer"
        ),
    ]
    time: Annotated[datetime | None, Field(description="Best as ISO 8601, or a number since 1970.")]
    features: dict[str, Any] | None
    label: Annotated[Any, _lenient("The model's answer.", "string", "number", "boolean")]
    score: Annotated[Any, _lenient("The model's score.", "number")]
    probabilities: Annotated[Any, _lenient("One for each class.", "array", items=_NUMBERS)]
    abstained: bool | None
    error: bool | None
    logprobs: Annotated[
        Any,
        _lenient("Positions, each a list of numbers; or {binding, positions}.", "array", "object"),
    ]
    embedding: Annotated[Any, _lenient("A vector.", "array", items=_NUMBERS)]
    extractor: Annotated[Any, _lenient("What made the vector.", "string")]
    trace_id: Annotated[Any, _lenient("What an investigator looks the request up by.", "string")]
    model_revision: Annotated[Any, _lenient("The revision that answered.", "string")]


class Refusal(BaseModel):
    """A row that was not taken."""

    row: int = Field(description="Its place in the request, from 0.")
    cause: str


class Receipt(BaseModel):
    """What became of a request's rows."""

    accepted: int = Field(default=0, description="Rows that the log has acknowledged.")
    waiting: int = Field(
        default=0, description="KServe rows that the database holds until their other half comes."
    )
    refused: list[Refusal] = []
    ignored: list[str] = Field(
        default=[], description="Some features that the policy does not declare."
    )


class ErrorBody(BaseModel):
    """Why a whole request was refused."""

    detail: str
