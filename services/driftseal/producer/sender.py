"""The thread that numbers, encodes and sends a producer's responses, and its heartbeats."""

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
from driftseal.contracts.time import NEVER, now
from driftseal.infra.broker import Log, Writer
from driftseal.infra.broker.log import Undelivered
from driftseal.producer.declaration import Declaration
from driftseal.producer.losses import Clock, UndatedLosses
from driftseal.producer.queue import CHUNK_ROWS, Chunk, Dropped, Queue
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


@dataclass
class _NextHeartbeat:
    """The fields of heartbeat.avsc that change."""

    time: int
    count: int = 0
    since: int = 0
    earliest: int | None = None
    latest: int | None = None
    ordered: bool = True


class Sender(threading.Thread):
    def __init__(self, terms: SendingTerms, queue: Queue) -> None:
        super().__init__(name=f"driftseal {terms.monitor}", daemon=True)
        self._token = uuid.uuid4().hex[:20]
        # With the host in its id, a producer that lags or loses rows can be found.
        self.producer_id = f"{socket.gethostname()[:_HOST_CHARACTERS]}/{self._token[:12]}"
        self._terms = terms
        self._queue = queue
        self._writer: Writer | None = terms.log.writer(_PATIENCE_SECONDS)
        self._heartbeat = _NextHeartbeat(now())
        self._last_event_time = NEVER
        self._beat_at = -math.inf
        self._undated = UndatedLosses()
        self._warnings = ThrottledLog(terms.monitor)

    def run(self) -> None:
        while True:
            self._queue.urgent.clear()
            chunk, drained_at, closing = self._queue.take()
            self._send(chunk, drained_at, closing)
            if closing:
                return
            if drained_at:
                self._queue.urgent.wait(_LINGER_SECONDS)

    def _send(self, chunk: Chunk | None, drained_at: int | None, closing: bool) -> None:
        content = chunk.content if chunk else None
        envelopes: list[bytes] = []
        responses = 0
        if isinstance(content, Dropped):
            if content.is_dated:
                self._number_dropped(content)
            else:
                self._undated.add(content)
        elif content is not None:
            responses = len(content)
            envelopes = self._encode(content, self._number(content))
        self._number_undated(closing)

        beat = self._heartbeat
        beat.time = drained_at or beat.time
        is_due = time.monotonic() - self._beat_at >= _HEARTBEAT_SECONDS
        if closing or is_due or beat.count - beat.since >= CHUNK_ROWS:
            failed = self._deliver_with_heartbeat(envelopes, closing)
        else:
            failed = self._deliver(envelopes)
        delivered = len(envelopes) - len(failed)
        self._queue.settle(chunk.size if chunk else 0, delivered, responses - delivered)

    def _number(self, responses: _Responses) -> NDArray[np.int64]:
        if isinstance(responses, list):
            times = np.array([response[0] for response in responses], np.int64)
        else:
            times = layout.event_times(responses)
        # Losses that came before any row are dated by the first, and are numbered before it.
        self._undated.note_row(int(times[0]))
        self._number_undated(closing=False)
        self._undated.note_row(int(times[-1]))

        first = self._heartbeat.count
        self._cover(len(times), int(times.min()), int(times.max()))
        self._heartbeat.ordered &= bool((np.diff(times) >= 0).all())
        return np.arange(first, first + len(times))

    def _number_undated(self, closing: bool) -> None:
        dated = self._undated.take(self._terms.clock, closing)
        if dated:
            self._number_dropped(dated)

    def _number_dropped(self, dropped: Dropped) -> None:
        """They get a heartbeat to themselves, so that no other rows' times widen their span."""
        self._warnings.warn(f"dropped {counted(dropped.count, 'response')}")
        if self._heartbeat.count > self._heartbeat.since:
            self._deliver_with_heartbeat([], closing=False)
        self._cover(dropped.count, dropped.earliest, dropped.latest)
        self._deliver_with_heartbeat([], closing=False)

    def _cover(self, count: int, earliest: int, latest: int) -> None:
        """Adds responses of this span of event time to the next heartbeat."""
        beat = self._heartbeat
        beat.count += count
        beat.earliest = earliest if beat.earliest is None else min(beat.earliest, earliest)
        beat.latest = latest if beat.latest is None else max(beat.latest, latest)
        beat.ordered &= earliest >= self._last_event_time
        self._last_event_time = latest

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
        beat = self._heartbeat
        identity = {"monitor": self._terms.monitor, "producer_id": self.producer_id}
        record = HEARTBEAT.encode(identity | vars(beat) | {"closing": closing})
        self._beat_at = time.monotonic()
        failed = self._deliver([*envelopes, record])
        if record in failed:
            failed.remove(record)
        else:
            beat.since = beat.count
            beat.earliest = None
            beat.latest = None
        return failed

    def _deliver(self, records: list[bytes]) -> list[bytes]:
        """Returns those that the broker did not acknowledge."""
        if not records:
            return []
        terms = self._terms
        try:
            self._writer = self._writer or terms.log.writer(_PATIENCE_SECONDS)
            self._writer.send(terms.log.topics.envelopes, terms.monitor, records)
            if self._queue.waiting_since is None:
                self._queue.waiting_since = time.monotonic()
            self._writer.flush()
        except Exception as error:  # this thread must outlive any broker
            self._warnings.warn("sending failed", error)
            self._queue.waiting_since = 0
            self._writer = None  # some failures end a client for good
            return error.values if isinstance(error, Undelivered) else records
        self._queue.waiting_since = None
        return []
