"""The halves of an inference may reach different gateways, so they meet in the database."""

from collections.abc import Mapping

import pyarrow as pa
from sqlalchemy import delete, func, select, update

from driftseal.contracts.errors import BadInput, DriftsealError
from driftseal.contracts.names import FAILED
from driftseal.contracts.time import now
from driftseal.gateway.admission import numbered_ids, time_reader
from driftseal.gateway.kserve import payloads
from driftseal.gateway.kserve.events import CloudEvent, read_event
from driftseal.gateway.relay import Relay
from driftseal.gateway.shapes import Receipt, Refusal
from driftseal.gateway.stamps import stamp
from driftseal.gateway.terms import Terms
from driftseal.infra.database.connection import insert
from driftseal.infra.database.tables import halves
from driftseal.rows import layout

_GIVEN_UP_AT_ONCE = 100
# In place of a half: the inference was sent, or is not to be. What else comes of it is ignored.
_DONE = b""
_UNREADABLE = b"unreadable"


def take(
    relay: Relay, terms: Terms, headers: Mapping[str, str], body: bytes, names: payloads.Names
) -> Receipt:
    """Keeps one event's half of an inference, and sends the rows once both halves have come."""
    event = read_event(headers, body)
    needs_response = terms.keep.output or terms.keep.embedding
    if event.half == "response" and not needs_response:
        return Receipt()
    prefix = numbered_ids(event.id)
    if event.is_explanation:
        _meet(relay, terms.monitor, prefix, event.half, _DONE)
        return Receipt()
    try:
        rows = _rows(relay, terms, event, names, prefix)
    except DriftsealError:
        if needs_response:  # or the other half, left alone, would be taken for a model's error
            _meet(relay, terms.monitor, prefix, event.half, _UNREADABLE)
        raise
    table = terms.sanitize(rows)  # before anything is kept
    if not needs_response:
        receipt = relay.deliver(terms.monitor, table, range(len(table)))
    else:
        request, response = _meet(relay, terms.monitor, prefix, event.half, _pack(table))
        if request is None or response is None:
            receipt = Receipt(waiting=len(table))
        else:
            receipt = _send(relay, terms.monitor, prefix, request, response)
    receipt.ignored = terms.ignored(rows)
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
    relay: Relay, terms: Terms, event: CloudEvent, names: payloads.Names, prefix: str
) -> list[payloads.Row]:
    if isinstance(event.data, BadInput):
        raise event.data
    if not isinstance(event.data, dict):
        raise BadInput("not a KServe event: its data must be an object")
    read = payloads.inputs if event.half == "request" else payloads.outputs
    rows = read(event.data, terms, names)
    given_time = time_reader(terms.rules, now())(event.time)
    with relay.database.writing() as connection:
        time = now() if given_time is None else given_time
        [time] = stamp(connection, terms.monitor, [prefix], time)
    for at, row in enumerate(rows):
        row |= {"id": f"{prefix}{at:05}", "time": time, "trace_id": event.id}
    return rows


def _meet(
    relay: Relay, monitor: str, id: str, half: str, content: bytes
) -> tuple[bytes | None, bytes | None]:
    """Keeps a half, unless one is kept already. Returns the request and the response."""
    with relay.database.writing() as connection:
        adding = insert(connection, halves)
        kept = func.nullif(halves.c[half], _UNREADABLE)
        meeting = adding.on_conflict_do_update(
            index_elements=halves.primary_key,
            set_={half: func.coalesce(kept, adding.excluded[half])},
        ).returning(halves.c.request, halves.c.response)
        row = {"monitor": monitor, "id": id, half: content, "kept_at": now()}
        request, response = connection.execute(meeting, row).one()
    return request, response


def _send(
    relay: Relay, monitor: str, id: str, request: bytes | None, response: bytes | None
) -> Receipt:
    receipt = Receipt()
    # An unreadable half was counted as refused when it came.
    if not {request, response} & {_DONE, _UNREADABLE}:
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
        cause = (
            f"{len(answered[layout.ID]):,} predictions for {count:,} instances, which go without"
        )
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
