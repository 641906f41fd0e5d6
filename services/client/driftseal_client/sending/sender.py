"""The thread that numbers and sends a producer's responses, and its heartbeats."""

import math
import os
import socket
import threading
import time

from driftseal_client.declaration import Declaration
from driftseal_client.rows.layout import Layout
from driftseal_client.rows.responses import Response
from driftseal_client.sending.numbering import Dropped, Numbering
from driftseal_client.sending.queue import CHUNK_ROWS, Queue, Table, Taken
from driftseal_client.sending.transport import Acknowledgement, Shipment, Transport
from driftseal_client.sending.warnings import ThrottledLog

_HEARTBEAT_SECONDS = 1.0
_NO_TIME = (
    'it has clock = "event", but rows came without a time and were dated now. That moves its '
    "clock to the present, after which older rows are too late. Give `time=` with every call"
)
_HOST_CHARACTERS = 63


class Sender(threading.Thread):
    """Drains the queue, and ends with a closing heartbeat once the queue is closed."""

    def __init__(
        self, monitor: str, transport: Transport, queue: Queue, declaration: Declaration | None
    ) -> None:
        super().__init__(name=f"driftseal {monitor}", daemon=True)
        # With the host in its id, a producer that lags or loses rows can be found.
        producer_id = f"{socket.gethostname()[:_HOST_CHARACTERS]}/{os.urandom(6).hex()}"
        self.channel = transport.open_channel(producer_id, queue.broker)
        self.declaration = declaration or Declaration(Layout())
        self.needs_times = self.declaration.clock == "event"
        self._time_warnings = ThrottledLog(monitor)  # its own, so that neither hides the other
        # In place of `join`: once a signal's exception has interrupted that, Python 3.11 takes the
        # thread for ended, and never waits for it again.
        self.finished = threading.Event()
        self.stopped: str | None = None  # as the published policy says
        self.is_cut_short = False  # then no heartbeat closes it, as if its process were killed
        self._queue = queue
        self._linger_seconds = transport.linger_seconds
        self._numbering = Numbering(self._send_heartbeat, self._warn_of_loss)
        self._beat_at = -math.inf
        self._warnings = ThrottledLog(monitor)

    def run(self) -> None:
        try:
            self._drain()
        finally:
            self.channel.disconnect()
            self.finished.set()

    def _drain(self) -> None:
        while True:
            self._queue.urgent.clear()
            taken = self._queue.take()
            if not self._queue.is_suspended(taken):
                self._send(taken)
            if taken.is_last:
                return
            if taken.drained_at:
                self._queue.urgent.wait(self._linger_seconds)

    def _send(self, taken: Taken) -> None:
        numbering = self._numbering
        clock = self.declaration.clock
        closing = taken.is_last or taken.suspend_at is not None
        content = taken.chunk.content if taken.chunk else None
        responses: list[Response] | Table = []
        first = 0
        if isinstance(content, Dropped):
            numbering.add_dropped(content)
        elif content is not None:
            responses = content
            first = numbering.add_rows(_event_times(content), clock)
            self._warn_of_default_times()
        numbering.settle_undated(clock, closing)

        if taken.drained_at:
            numbering.heartbeat.time = taken.drained_at
        is_due = time.monotonic() - self._beat_at >= _HEARTBEAT_SECONDS
        if closing or is_due or numbering.unreported >= CHUNK_ROWS:
            delivery = self._deliver_with_heartbeat(responses, first, closing)
        elif len(responses):
            shipment = Shipment(responses, first, self.declaration.layout, None)
            delivery = self.channel.deliver(shipment)
        else:
            return
        size = taken.chunk.size if taken.chunk else 0
        delivered = delivery.responses
        # They are sent all the same, so that the operator sees what was turned away.
        stopped = delivery.stopped or self.stopped
        if stopped and delivered:
            self._warnings.warn(f"it is {stopped}, so its responses are dropped")
            delivered = 0
        self._queue.settle(size, delivered, len(responses) - delivered)
        if closing and delivery.heartbeat:
            self._queue.note_suspended(taken)

    def _warn_of_default_times(self) -> None:
        if self.needs_times and self._queue.has_default_times:
            self._queue.has_default_times = False
            self._time_warnings.warn(_NO_TIME)

    def _send_heartbeat(self) -> None:
        self._deliver_with_heartbeat([], 0, closing=False)

    def _deliver_with_heartbeat(
        self, responses: list[Response] | Table, first: int, closing: bool
    ) -> Acknowledgement:
        heartbeat = self._numbering.heartbeat
        heartbeat.closing = closing and not self.is_cut_short
        # The first shipment after a suspension must say that the producer is back.
        self._beat_at = -math.inf if closing else time.monotonic()
        shipment = Shipment(responses, first, self.declaration.layout, heartbeat)
        delivery = self.channel.deliver(shipment)
        if delivery.heartbeat:
            self._numbering.heartbeat_acknowledged()
        return delivery

    def _warn_of_loss(self, count: int) -> None:
        self._warnings.warn(f"dropped {count:,} {'response' if count == 1 else 'responses'}")


def _event_times(responses: list[Response] | Table) -> list[int]:
    if isinstance(responses, list):
        return [response[0] for response in responses]
    return responses.event_times()
