"""The thread that encodes and sends a producer's responses, and its heartbeats."""

import logging
import math
import socket
import threading
import time
import uuid
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.contracts.avro import ENVELOPE, HEARTBEAT
from driftseal.contracts.errors import DriftsealError
from driftseal.contracts.forks import no_fork
from driftseal.contracts.spelling import counted
from driftseal.infra.broker import Log, Writer
from driftseal.infra.broker.log import Undelivered
from driftseal.producer.declaration import Declaration
from driftseal.producer.numbering import Clock, Dropped, Numbering
from driftseal.producer.queue import CHUNK_ROWS, Chunk, Queue
from driftseal.rows import layout
from driftseal.rows.layout import Layout
from driftseal.rows.repeats import with_ids
from driftseal.rows.responses import FIELDS, responses_to_rows
from driftseal.rows.to_envelopes import to_envelopes

log = logging.getLogger(__name__)

_LINGER_SECONDS = 0.2
_HEARTBEAT_SECONDS = 1.0
_PATIENCE_SECONDS = 300
_WARNING_SECONDS = 60
_HOST_CHARACTERS = 63

_Responses: TypeAlias = list[tuple[Any, ...]] | pa.Table


@dataclass
class SendingTerms:
    """What every envelope of a producer shares."""

    log: Log
    monitor: str
    defaults: dict[str, str]  # for rows that lack the column
    allowlist: Layout = field(default_factory=Layout)
    clock: Clock = None

    def adopt(self, declaration: Declaration) -> None:
        self.allowlist = declaration.layout
        self.clock = declaration.rules.clock if declaration.rules else None


class ThrottledLog:
    """Logs at most one warning a minute. None may quote a response."""

    def __init__(self, monitor: str) -> None:
        self._monitor = monitor
        self._last = -math.inf

    def warn(self, problem: str, error: Exception | None = None) -> None:
        if time.monotonic() - self._last < _WARNING_SECONDS:
            return
        self._last = time.monotonic()
        if isinstance(error, DriftsealError):
            problem += f": {error}"
        elif error:  # its message might hold a value
            problem += f": {type(error).__name__}"
        log.warning("monitor %s: %s", self._monitor, problem)


class Sender(threading.Thread):
    """Drains the queue, and ends with a closing heartbeat once the queue is closed."""

    def __init__(self, terms: SendingTerms, queue: Queue) -> None:
        super().__init__(name=f"driftseal {terms.monitor}", daemon=True)
        self._token = uuid.uuid4().hex[:20]
        # With the host in its id, a producer that lags or loses rows can be found.
        self.producer_id = f"{socket.gethostname()[:_HOST_CHARACTERS]}/{self._token[:12]}"
        # In place of `join`: once a signal's exception has interrupted that, Python 3.11 takes the
        # thread for ended, and never waits for it again.
        self.finished = threading.Event()
        self._terms = terms
        self._queue = queue
        self._writer: Writer | None = terms.log.writer(_PATIENCE_SECONDS)
        self._numbering = Numbering(self._send_heartbeat, self._warn_of_loss)
        self._beat_at = -math.inf
        self._warnings = ThrottledLog(terms.monitor)

    def run(self) -> None:
        try:
            self._drain()
        finally:
            self.finished.set()

    def _drain(self) -> None:
        while True:
            self._queue.urgent.clear()
            chunk, drained_at, closing = self._queue.take()
            self._send(chunk, drained_at, closing)
            if closing:
                return
            if drained_at:
                self._queue.urgent.wait(_LINGER_SECONDS)

    def _send(self, chunk: Chunk | None, drained_at: int | None, closing: bool) -> None:
        numbering = self._numbering
        content = chunk.content if chunk else None
        envelopes: list[bytes] = []
        responses = 0
        if isinstance(content, Dropped):
            numbering.add_dropped(content)
        elif content is not None:
            responses = len(content)
            sequences = numbering.add_rows(_event_times(content), self._terms.clock)
            envelopes = self._encode(content, sequences)
        numbering.settle_undated(self._terms.clock, closing)

        if drained_at:
            numbering.heartbeat.time = drained_at
        is_due = time.monotonic() - self._beat_at >= _HEARTBEAT_SECONDS
        if closing or is_due or numbering.unreported >= CHUNK_ROWS:
            failed = self._deliver_with_heartbeat(envelopes, closing)
        else:
            failed = self._deliver(envelopes)
        delivered = len(envelopes) - len(failed)
        self._queue.settle(chunk.size if chunk else 0, delivered, responses - delivered)

    def _send_heartbeat(self) -> None:
        self._deliver_with_heartbeat([], closing=False)

    def _warn_of_loss(self, count: int) -> None:
        self._warnings.warn(f"dropped {counted(count, 'response')}")

    def _encode(self, responses: _Responses, sequences: NDArray[np.int64]) -> list[bytes]:
        """Leaves out each response that cannot be encoded, and no other."""
        try:
            with no_fork:
                numbers = pa.array(sequences)
                rows = self._complete(self._as_rows(responses), numbers)
                batch = to_envelopes(rows, self._terms.monitor, self.producer_id, numbers)
                return ENVELOPE.encode_batch(batch)
        except Exception as error:  # this thread must outlive any response
            if len(responses) == 1:
                self._warnings.warn("a response could not be encoded", error)
                return []
        half = len(responses) // 2
        first_half = self._encode(responses[:half], sequences[:half])
        return first_half + self._encode(responses[half:], sequences[half:])

    def _as_rows(self, responses: _Responses) -> pa.Table:
        if not isinstance(responses, list):
            return responses
        times, features, *others = zip(*responses, strict=True)
        fields = dict(zip(FIELDS, others, strict=True))
        return responses_to_rows(times, features, fields, self._terms.allowlist)

    def _complete(self, rows: pa.Table, sequences: pa.Array) -> pa.Table:
        padded = pc.ascii_lpad(sequences.cast(pa.string()), 10, "0")  # so that ids sort as sent
        rows = with_ids(rows, pc.binary_join_element_wise(self._token, padded, "-"))
        columns = dict(zip(rows.column_names, rows.columns, strict=True))
        for name, value in self._terms.defaults.items():
            if name in columns:
                columns[name] = columns[name].fill_null(value)
            else:
                columns[name] = pa.repeat(value, len(rows))
        return pa.table(columns)

    def _deliver_with_heartbeat(self, envelopes: list[bytes], closing: bool) -> list[bytes]:
        beat = self._numbering.heartbeat
        identity = {"monitor": self._terms.monitor, "producer_id": self.producer_id}
        record = HEARTBEAT.encode(identity | vars(beat) | {"closing": closing})
        self._beat_at = time.monotonic()
        failed = self._deliver([*envelopes, record])
        if record in failed:
            failed.remove(record)
        else:
            self._numbering.heartbeat_acknowledged()
        return failed

    def _deliver(self, records: list[bytes]) -> list[bytes]:
        """Returns those that the broker did not acknowledge."""
        if not records:
            return []
        terms = self._terms
        try:
            if self._writer is None:
                self._writer = terms.log.writer(_PATIENCE_SECONDS)
            self._writer.send(terms.log.topics.envelopes, terms.monitor, records)
            self._queue.broker.request_sent()
            self._writer.flush()
        except Exception as error:  # this thread must outlive any broker
            self._warnings.warn("sending failed", error)
            self._queue.broker.request_failed()
            self._writer = None  # some failures end a client for good
            return error.values if isinstance(error, Undelivered) else records
        self._queue.broker.request_answered()
        return []


def _event_times(responses: _Responses) -> NDArray[np.int64]:
    if isinstance(responses, list):
        return np.array([response[0] for response in responses], np.int64)
    return layout.event_times(responses)
