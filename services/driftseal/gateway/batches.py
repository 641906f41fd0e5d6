"""Numbered batches, with which a caller vouches for its own rows."""

from typing import Any, NamedTuple

from pydantic import ValidationError

from driftseal.contracts.avro import HEARTBEAT
from driftseal.contracts.errors import BadInput
from driftseal.contracts.limits import SEQUENCE
from driftseal.gateway import limits
from driftseal.gateway.body import parse
from driftseal.gateway.columns import PostedColumns, read_columns
from driftseal.gateway.shapes import NumberedBatch


class SequenceRange(NamedTuple):
    """A request's rows are numbered from `first`, by their place in it."""

    producer_id: str
    first: int
    heartbeat: bytes | None  # as a record of the log


def read_batch(
    body: bytes, monitor: str, token: int | None
) -> tuple[list[Any] | PostedColumns, SequenceRange]:
    """Raises `BadInput` unless the numbers agree with each other."""
    batch = _validated(parse(body))
    rows: list[Any] | PostedColumns = batch.rows
    count = len(batch.rows)
    if batch.columns is not None:
        if batch.rows:
            raise BadInput('a batch has "rows" or "columns", and not both')
        rows = read_columns(batch.columns)
        count = rows.row_count
    limits.check_rows(count)
    end = batch.first + count
    if end > SEQUENCE:
        raise BadInput(f"first: a producer id may number {SEQUENCE:,} rows")
    # With the token in the id, no caller can fill another's gaps, or close it.
    producer_id = f"token{token}:{batch.producer_id}"
    beat = batch.heartbeat
    if beat is None:
        return rows, SequenceRange(producer_id, batch.first, None)
    if beat.count < end:
        raise BadInput(f"heartbeat.count: it must count these rows too, so be at least {end}")
    if beat.since > beat.count:
        raise BadInput("heartbeat.since: it must not be more than count")
    if beat.earliest is not None and beat.latest is not None and beat.earliest > beat.latest:
        raise BadInput("heartbeat.earliest: it must not be after latest")
    record = HEARTBEAT.encode({"monitor": monitor, "producer_id": producer_id, **vars(beat)})
    return rows, SequenceRange(producer_id, batch.first, record)


def _validated(document: Any) -> NumberedBatch:
    if not isinstance(document, dict):
        raise BadInput('a batch is an object with "producer_id", "first", "rows" and "heartbeat"')
    try:
        return NumberedBatch.model_validate(document)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        field = ".".join(map(str, error["loc"]))[: limits.QUOTED_CHARACTERS]
        raise BadInput(f"{field}: {error['msg'].removeprefix('Value error, ')}") from None
