"""The halves of an inference may reach different gateways, in either order, so they meet in the database."""

import pyarrow as pa
from sqlalchemy import delete, func, select

from driftseal.contracts.names import FAILED
from driftseal.contracts.time import now
from driftseal.findings.storage.database import insert
from driftseal.findings.storage.tables import halves
from driftseal.gateway.admission import numbered_ids, time_reader
from driftseal.gateway.kserve import payloads
from driftseal.gateway.kserve.events import Event
from driftseal.gateway.relay import Relay
from driftseal.gateway.shapes import Receipt, Refusal
from driftseal.gateway.stamps import stamp
from driftseal.gateway.terms import Terms
from driftseal.rows import layout

_GIVEN_UP_AT_ONCE = 100


def take(relay: Relay, terms: Terms, event: Event, names: payloads.Names) -> Receipt:
    needs_response = terms.keep.output or terms.keep.embedding
    if event.half == "response" and not needs_response:
        return Receipt()
    rows = (payloads.inputs if event.half == "request" else payloads.outputs)(event.data, terms, names)
    prefix, given = numbered_ids(event.id), time_reader(terms.rules, now())(event.time)
    with relay.database.writing() as connection:
        [time] = stamp(connection, terms.monitor, [prefix], now() if given is None else given)
    for at, row in enumerate(rows):
        row |= {"id": f"{prefix}{at:05}", "time": time, "trace_id": event.id}
    table = terms.sanitize(rows)  # before anything is kept

    if not needs_response:
        receipt = relay.deliver(terms.monitor, table, range(len(table)))
    else:
        with relay.database.writing() as connection:
            adding = insert(connection, halves)
            first_kept = {event.half: func.coalesce(halves.c[event.half], adding.excluded[event.half])}
            meeting = adding.on_conflict_do_update(index_elements=halves.primary_key, set_=first_kept)
            half = {"monitor": terms.monitor, "id": prefix, event.half: _pack(table), "kept_at": now()}
            request, response = connection.execute(meeting.returning(*halves.c["request", "response"]), half).one()
        whole = request and response
        receipt = _send(relay, terms.monitor, prefix, request, response) if whole else Receipt(waiting=len(table))
    receipt.ignored = terms.ignored(rows)
    return receipt


def give_up_waiting(relay: Relay, before: int) -> bool:
    """Sends what has waited too long, as it is. Returns whether more may remain."""
    with relay.database.reading() as connection:
        query = select(*halves.c["monitor", "id", "request", "response"]).where(halves.c.kept_at < before)
        old = connection.execute(query.limit(_GIVEN_UP_AT_ONCE)).all()
    for waiting in old:
        _send(relay, *waiting)
    return len(old) == _GIVEN_UP_AT_ONCE


def _send(relay: Relay, monitor: str, id: str, request: bytes | None, response: bytes | None) -> Receipt:
    asked, answered = (_unpack(half) if half else {} for half in (request, response))
    count, refused = len((asked or answered)[layout.ID]), []
    if not answered:  # KServe logs a response only when the model succeeded
        answered = {layout.LABEL: pa.repeat(FAILED, count)}
    elif (predictions := len(answered[layout.ID])) != count:
        refused = [Refusal(row=0, cause=f"{predictions:,} predictions for {count:,} instances, which go without")]
        answered = {}
    receipt = relay.deliver(monitor, pa.table(answered | asked), range(count))
    with relay.database.writing() as connection:
        connection.execute(delete(halves).filter_by(monitor=monitor, id=id))
    receipt.refused += refused
    return receipt


def _pack(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write_table(table)
    return bytes(sink.getvalue())


def _unpack(data: bytes) -> dict[str, pa.ChunkedArray]:
    table = pa.ipc.open_stream(data).read_all()
    return dict(zip(table.column_names, table.columns, strict=True))
