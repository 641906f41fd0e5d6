"""What callers send, and what they are told."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    WithJsonSchema,
    with_config,
)
from typing_extensions import TypedDict

from driftseal.contracts import limits
from driftseal.policy import Stop
from driftseal.rows.times import as_instant

_PRODUCER_ID_BYTES = 200  # the token's prefix takes some of an id's limit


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
    embedding: Annotated[
        Any,
        _lenient(
            "A vector, or base64 of its little-endian float32.", "array", "string", items=_NUMBERS
        ),
    ]
    embeddings: Annotated[Any, _lenient("By name, a vector or {vector, extractor}.", "object")]
    extractor: Annotated[Any, _lenient("What made the vector.", "string")]
    trace_id: Annotated[Any, _lenient("What an investigator looks the request up by.", "string")]
    model_revision: Annotated[Any, _lenient("The revision that answered.", "string")]


def _identifier(text: str) -> str:
    if not text.isprintable() or len(text.encode()) > _PRODUCER_ID_BYTES:
        raise ValueError(f"it must be printable text of at most {_PRODUCER_ID_BYTES} bytes")
    return text


_Count = Annotated[int, Field(strict=True, ge=0, le=limits.SEQUENCE)]
_Time = Annotated[
    int,
    BeforeValidator(as_instant),
    WithJsonSchema({"description": "As a row's time.", "type": ["string", "number"]}),
]


class PostedHeartbeat(BaseModel, extra="forbid"):
    """A producer's statement of what it has numbered. The fields are those of heartbeat.avsc."""

    time: _Time
    count: _Count
    since: _Count = 0
    earliest: _Time | None = None
    latest: _Time | None = None
    ordered: StrictBool = False
    closing: StrictBool = False


class NumberedBatch(BaseModel, extra="forbid"):
    """Rows with consecutive numbers, and any heartbeat that follows them."""

    producer_id: Annotated[str, Field(min_length=1), AfterValidator(_identifier)]
    first: _Count = Field(description="The number of the first row. A producer starts at 0.")
    rows: list[Any] = Field(default=[], description="A null stands for a row that was dropped.")
    columns: dict[str, Any] | None = Field(
        default=None,
        description=(
            'In place of rows: a column for "time" and any other field, and under "features" one '
            'for each feature. A column is an array; {"float64": B} or {"int64": B}, where B is '
            'base64 of little-endian numbers; or {"texts": [...], "codes": B}, with a uint16 place '
            "in the texts for each row."
        ),
    )
    heartbeat: PostedHeartbeat | None = None


class DeclarationBody(BaseModel):
    """What the monitor's policies ask of each response."""

    numeric: list[str]
    categorical: list[str]
    output: bool
    topk: bool
    embedding: bool
    embeddings: list[str]
    columns: dict[str, Any] = Field(description="The policy's [columns] section.")
    clock: str
    watched_from: int | None = Field(
        description="No window holds an earlier response. In microseconds since 1970."
    )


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
    stopped: Stop | None = Field(
        default=None, description="Present if the monitor is stopped, so no window takes the rows."
    )


class ErrorBody(BaseModel):
    """Why a whole request was refused."""

    detail: str
