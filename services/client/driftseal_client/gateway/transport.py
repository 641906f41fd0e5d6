"""Posts batches until the gateway acknowledges them. A repeat has the same ids, and counts once."""

import os
import threading
import time
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

from driftseal_client.clock import NEVER
from driftseal_client.declaration import Declaration
from driftseal_client.errors import Unavailable
from driftseal_client.gateway.connection import Connection, Reply, checked_token, parse_addresses
from driftseal_client.gateway.encoding import RowEncoder, as_record, heartbeat_fields, to_json
from driftseal_client.rows.layout import Layout
from driftseal_client.rows.responses import Defaults
from driftseal_client.sending.numbering import HeartbeatFields
from driftseal_client.sending.queue import BrokerHealth
from driftseal_client.sending.transport import PATIENCE_SECONDS, Acknowledgement, Shipment
from driftseal_client.sending.warnings import ThrottledLog

_Records = Sequence[Mapping[str, Any] | None]

_REQUEST_BYTES = 4 * 2**20  # before compression
_GZIP = 16 + zlib.MAX_WBITS
_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 5
_LONGEST_RETRY_AFTER = 60
_RECEIPTS = (200, 207, 422)
_UNREADABLE = 400
_TOO_LARGE = 413
_DROPPED = b"null"  # it keeps its place, so that the rows after it keep their numbers
_NOTHING = Acknowledgement(0, heartbeat=False)


class GatewayTransport:
    linger_seconds = 1.0  # so that rows travel with the heartbeat that is due anyway
    may_pause = False
    reports_stops = True
    can_read_policy = True

    def __init__(
        self, monitor: str, url: str | Sequence[str], token: str, defaults: Defaults
    ) -> None:
        """Raises `BadInput` for an address or token of the wrong form."""
        self.monitor = monitor
        self.defaults = defaults
        self._addresses = parse_addresses(url)
        self._token = checked_token(token)

    def connect(self) -> Connection:
        return Connection(self._addresses, self._token)

    def open_channel(self, producer_id: str, health: BrokerHealth) -> "GatewayChannel":
        return GatewayChannel(self, producer_id, health)

    def open_policy_reader(self) -> Callable[[], Declaration]:
        connection = self.connect()

        def read() -> Declaration:
            with closing(connection):  # the gateway would close it before the next look
                reply = connection.request(f"/v1/declarations/{self.monitor}")
            if reply.status != 200 or "numeric" not in reply.document:
                raise reply.error()
            return _declaration(reply.document)

        return read


class GatewayChannel:
    def __init__(self, transport: GatewayTransport, producer_id: str, health: BrokerHealth) -> None:
        self._path = f"/v1/batches/{transport.monitor}"
        self._defaults = transport.defaults
        self._connection = transport.connect()
        self._producer_id = producer_id
        self._health = health
        self._gives_up = threading.Event()
        self._warnings = ThrottledLog(transport.monitor)

    def deliver(self, shipment: Shipment) -> Acknowledgement:
        records = _records(shipment)
        encoder = RowEncoder(shipment.allowlist, self._defaults)
        delivery = self._send_columns(encoder, records, shipment.first, shipment.heartbeat)
        if delivery is None:
            rows = list(self._encode(encoder, records))
            delivery = self._send(rows, shipment.first, shipment.heartbeat)
        if shipment.heartbeat and shipment.heartbeat.closing:
            self.disconnect()  # a frozen process would find it stale
        return delivery

    def disconnect(self) -> None:
        self._connection.close()

    def stop_retrying(self) -> None:
        self._gives_up.set()

    def _send_columns(
        self,
        encoder: RowEncoder,
        records: _Records,
        first: int,
        heartbeat: HeartbeatFields | None,
    ) -> Acknowledgement | None:
        """None if they must go as rows, which can be left out or halved."""
        try:
            columns = encoder.columns(records)
            if columns is None:
                return None
            content = b'"columns":' + to_json(columns).encode(errors="replace")
        except Exception:  # as rows, the response that is at fault spoils no other
            return None
        if len(content) > _REQUEST_BYTES:
            return None
        reply = self._post(self._body(content, first, heartbeat))
        if reply and reply.status == _TOO_LARGE:
            return None
        return self._outcome(reply, len(records), heartbeat)

    def _encode(self, encoder: RowEncoder, records: _Records) -> Iterator[bytes]:
        """Row by row: one call for all of them would hold the GIL, and stall the host."""
        for record in records:
            try:
                yield _DROPPED if record is None else encoder.encode(record)
            except Exception as error:  # the sender must outlive any response
                self._warnings.warn("a response could not be encoded", error)
                yield _DROPPED

    def _send(
        self, rows: list[bytes], first: int, heartbeat: HeartbeatFields | None
    ) -> Acknowledgement:
        if len(rows) > 1 and sum(map(len, rows)) > _REQUEST_BYTES:
            return self._send_halves(rows, first, heartbeat)
        reply = self._post(self._body(b'"rows":[%s]' % b",".join(rows), first, heartbeat))
        if reply and reply.status == _TOO_LARGE and len(rows) > 1:  # a proxy may have a lower limit
            return self._send_halves(rows, first, heartbeat)
        return self._outcome(reply, len(rows), heartbeat)

    def _outcome(
        self, reply: Reply | None, rows: int, heartbeat: HeartbeatFields | None
    ) -> Acknowledgement:
        if reply is None:
            return _NOTHING
        if reply.status not in _RECEIPTS:
            self._warnings.warn("a batch was refused", reply.error())
            # The heartbeat goes alone, so that the loss is counted.
            return self._send([], 0, heartbeat) if rows and heartbeat else _NOTHING
        match reply.document:
            case {"refused": [{"cause": cause}, *_]}:
                self._warnings.warn(f"the gateway refused a response: {cause}")
        accepted = min(reply.document["accepted"], rows)
        return Acknowledgement(accepted, heartbeat is not None, reply.document.get("stopped"))

    def _send_halves(
        self, rows: list[bytes], first: int, heartbeat: HeartbeatFields | None
    ) -> Acknowledgement:
        half = len(rows) // 2
        earlier = self._send(rows[:half], first, None)
        later = self._send(rows[half:], first + half, heartbeat)
        return later._replace(responses=earlier.responses + later.responses)

    def _body(self, content: bytes, first: int, heartbeat: HeartbeatFields | None) -> bytes:
        fields: dict[str, Any] = {"producer_id": self._producer_id, "first": first}
        if heartbeat:
            fields["heartbeat"] = heartbeat_fields(heartbeat)
        opening = to_json(fields).encode(errors="replace").removesuffix(b"}")
        text = b"%s,%s}" % (opening, content)
        deflater = zlib.compressobj(zlib.Z_BEST_SPEED, wbits=_GZIP)
        return deflater.compress(text) + deflater.flush()

    def _post(self, body: bytes) -> Reply | None:
        """The first reply that no retry would change. None if none came in time."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        backoff: float = _FIRST_PAUSE_SECONDS
        while True:
            retry_after = 0
            self._health.request_sent()
            try:
                reply = self._connection.request(self._path, body)
                if _is_final(reply):
                    self._health.request_answered()
                    return reply
                retry_after = min(reply.retry_after, _LONGEST_RETRY_AFTER)
                problem = reply.error()
            except Unavailable as error:
                problem = error
            self._health.request_failed()
            self._warnings.warn("sending failed", problem)
            pause = retry_after + _jittered(backoff)
            if time.monotonic() + pause > deadline or self._gives_up.wait(pause):
                return None
            backoff = min(2 * backoff, _LONGEST_PAUSE_SECONDS)


def _records(shipment: Shipment) -> _Records:
    responses = shipment.responses
    return list(map(as_record, responses)) if isinstance(responses, list) else responses.records()


def _is_final(reply: Reply) -> bool:
    """Only a receipt acknowledges: a proxy's sign-in page has the status 200 too."""
    if reply.status in _RECEIPTS:
        return type(reply.document.get("accepted")) is int
    return reply.status in (_UNREADABLE, _TOO_LARGE)


def _jittered(seconds: float) -> float:
    """So that a fleet does not return all at once. `random` would disturb a host's seed."""
    return seconds * (0.5 + os.urandom(1)[0] / 512)


def _declaration(document: dict[str, Any]) -> Declaration:
    layout = Layout(
        numeric=tuple(document["numeric"]),
        categorical=tuple(document["categorical"]),
        output=document["output"],
        topk=document["topk"],
        embedding=document["embedding"],
        embeddings=tuple(document["embeddings"]),
    )
    watched_from = NEVER if document["watched_from"] is None else document["watched_from"]
    return Declaration(layout, document["columns"], document["clock"], watched_from)
