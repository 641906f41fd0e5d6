"""The halves of an inference may reach different gateways, so they meet in the database."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from sqlalchemy import delete, func, select, update

from driftseal.contracts.errors import BadInput, DriftsealError
from driftseal.contracts.names import FAILED
from driftseal.contracts.time import now
from driftseal.gateway.admission import TimeReader, id_prefix
from driftseal.gateway.kserve import payloads
from driftseal.gateway.kserve.events import CloudEvent, read_event
from driftseal.gateway.policies import IngestPolicy
from driftseal.gateway.relay import Relay
from driftseal.gateway.shapes import Receipt, Refusal
from driftseal.gateway.stamps import stamp
from driftseal.infra.database.connection import insert
from driftseal.infra.database.tables import halves
from driftseal.rows import layout

_GIVEN_UP_AT_ONCE = 100
# Markers that are stored in place of a half.
_DONE = b""  # the inference was sent, or never will be, so its further events are ignored
_UNREADABLE = b"unreadable"  # a retry may still replace it


def take(
    relay: Relay,
    policy: IngestPolicy,
    headers: Mapping[str, str],
    body: bytes,
    names: payloads.ValueNames,
) -> Receipt:
    """Keeps one event's half of an inference, and sends the rows once both halves have come."""
    event = read_event(headers, body)
    needs_response = policy.allowlist.output or policy.allowlist.embedding
    if event.half == "response" and not needs_response:
        return Receipt()
    prefix = id_prefix(event.id)
    if event.is_explanation:
        _store_half(relay, policy.monitor, prefix, event.half, _DONE)
        return Receipt()
    try:
        rows = _rows(relay, policy, event, names, prefix)
    except DriftsealError:
        if needs_response:  # or the other half, left alone, would be taken for a model's error
            _store_half(relay, policy.monitor, prefix, event.half, _UNREADABLE)
        raise
    table = policy.sanitize(rows)  # before anything is kept
    if not needs_response:
        receipt = relay.deliver(policy.monitor, table, range(len(table)))
    else:
        request, response = _store_half(relay, policy.monitor, prefix, event.half, _pack(table))
        if request is None or response is None:
            receipt = Receipt(waiting=len(table))
        else:
            receipt = _send(relay, policy.monitor, prefix, request, response)
    receipt.ignored = policy.ignored(rows)
    return receipt


def give_up_waiting(relay: Relay, before: int) -> bool:
    """Sends what has waited too long, as it is. Returns whether more may remain."""
    is_old = halves.c.kept_at < before
    is_done = (halves.c.request == _DONE) | (halves.c.response == _DONE)
    with relay.database.writing() as connection:
        connection.execute(delete(halves).where(is_old, is_done))
        query = select(*halves.c["monitor", "id", "request", "response"]).where(is_old)
        old = connection.execute(query.limit(_GIVEN_UP_AT_ONCE)).all()
    for waiting in old:
        _send(relay, *waiting)
    return len(old) == _GIVEN_UP_AT_ONCE


def _rows(
    relay: Relay, policy: IngestPolicy, event: CloudEvent, names: payloads.ValueNames, prefix: str
) -> list[dict[str, Any]]:
    if isinstance(event.data, BadInput):
        raise event.data
    if not isinstance(event.data, dict):
        raise BadInput("not a KServe event: its data must be an object")
    read = payloads.inputs if event.half == "request" else payloads.outputs
    rows = read(event.data, policy, names)
    given_time = TimeReader(policy.rules).read(event.time)
    with relay.database.writing() as connection:
        time = now() if given_time is None else given_time
        [time] = stamp(connection, policy.monitor, [prefix], time)
    for place, row in enumerate(rows):
        row |= {"id": f"{prefix}{place:05}", "time": time, "trace_id": event.id}
    return rows


def _store_half(
    relay: Relay, monitor: str, id: str, half: str, content: bytes
) -> tuple[bytes | None, bytes | None]:
    """Stores a half, unless it has come before. Returns the stored request and response."""
    with relay.database.writing() as connection:
        adding = insert(connection, halves)
        stored = func.nullif(halves.c[half], _UNREADABLE)
        upsert = adding.on_conflict_do_update(
            index_elements=halves.primary_key,
            set_={half: func.coalesce(stored, adding.excluded[half])},
        ).returning(halves.c.request, halves.c.response)
        row = {"monitor": monitor, "id": id, half: content, "kept_at": now()}
        request, response = connection.execute(upsert, row).one()
    return request, response


def _send(
    relay: Relay, monitor: str, id: str, request: bytes | None, response: bytes | None
) -> Receipt:
    receipt = Receipt()
    # An unreadable half was counted as refused when it came.
    if {request, response}.isdisjoint({_DONE, _UNREADABLE}):
        receipt = _deliver(relay, monitor, _unpack(request), _unpack(response))
    with relay.database.writing() as connection:
        finished = update(halves).filter_by(monitor=monitor, id=id)
        connection.execute(finished, {"request": _DONE, "response": _DONE})
    return receipt


def _deliver(
    relay: Relay,
    monitor: str,
    asked: dict[str, pa.ChunkedArray],
    answered: dict[str, pa.ChunkedArray],
) -> Receipt:
    count = len((asked or answered)[layout.ID])
    refused = []
    if not answered:  # KServe logs a response only when the model succeeded
        answered = {layout.LABEL: pa.repeat(FAILED, count)}
    elif len(answered[layout.ID]) != count:
        predictions = len(answered[layout.ID])
        cause = f"{predictions:,} predictions for {count:,} instances, which go without outputs"
        refused.append(Refusal(row=0, cause=cause))
        answered = {}
    receipt = relay.deliver(monitor, pa.table(answered | asked), range(count))
    receipt.refused += refused
    return receipt


def _pack(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write_table(table)
    return bytes(sink.getvalue())


def _unpack(data: bytes | None) -> dict[str, pa.ChunkedArray]:
    if data is None:
        return {}
    table = pa.ipc.open_stream(data).read_all()
    return dict(zip(table.column_names, table.columns, strict=True))
