"""The thread that numbers, encodes and sends a producer's responses, and its heartbeats."""

import logging
import math
import threading
import time
import uuid
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftseal.broker import Log, Writer
from driftseal.broker.log import Undelivered
from driftseal.contracts.avro import ENVELOPE, HEARTBEAT
from driftseal.contracts.errors import Unavailable
from driftseal.contracts.forks import no_fork
from driftseal.contracts.names import INVALID
from driftseal.contracts.time import NEVER, now
from driftseal.producer.queue import CHUNK_ROWS, Chunk, Dropped, Queue
from driftseal.producer.responses import to_rows
from driftseal.rows import layout
from driftseal.rows.layout import Layout
from driftseal.rows.to_envelopes import to_envelopes

log = logging.getLogger(__name__)

_LINGER_SECONDS = 0.2
_HEARTBEAT_SECONDS = 1.0
_PATIENCE_SECONDS = 300
_WARNING_SECONDS = 60


@dataclass(frozen=True)
class Route:
    """What every envelope of a producer shares."""

    log: Log
    monitor: str
    keep: Layout
    defaults: dict[str, str]  # for rows that lack the column


@dataclass
class _Statement:
    """The changing fields of the next heartbeat."""

    time: int
    count: int = 0
    since: int = 0
    earliest: int | None = None
    latest: int | None = None
    ordered: bool = True

    def cover(self, count: int, earliest: int, latest: int) -> None:
        self.count += count
        self.earliest = earliest if self.earliest is None else min(self.earliest, earliest)
        self.latest = latest if self.latest is None else max(self.latest, latest)


class Sender(threading.Thread):
    def __init__(self, route: Route, queue: Queue) -> None:
        super().__init__(name=f"driftseal {route.monitor}", daemon=True)
        self.producer_id = uuid.uuid4().hex[:20]
        self._route, self._queue = route, queue
        self._writer: Writer = route.log.writer(_PATIENCE_SECONDS)
        self._statement = _Statement(now())
        self._last_event_time = NEVER
        self._beat_at = self._warned_at = -math.inf

    def run(self) -> None:
        while True:
            self._queue.urgent.clear()
            chunk, drained_at, closing = self._queue.take()
            self._statement.time = drained_at or self._statement.time
            self._send(chunk, closing)
            if closing:
                return
            if drained_at:
                self._queue.urgent.wait(_LINGER_SECONDS)

    def _send(self, chunk: Chunk | None, closing: bool) -> None:
        statement = self._statement
        with no_fork:
            envelopes, count = self._encode(chunk.content) if chunk else ([], 0)
        heartbeat = None
        overdue = time.monotonic() - self._beat_at >= _HEARTBEAT_SECONDS
        if closing or overdue or statement.count - statement.since >= CHUNK_ROWS:
            identity = {"monitor": self._route.monitor, "producer_id": self.producer_id, "closing": closing}
            heartbeat, self._beat_at = HEARTBEAT.encode(identity | vars(statement)), time.monotonic()
        failed = self._deliver([*envelopes, heartbeat] if heartbeat else envelopes)
        if heartbeat in failed:
            failed.remove(heartbeat)
        elif heartbeat:
            statement.since, statement.earliest, statement.latest = statement.count, None, None
        delivered = len(envelopes) - len(failed)
        self._queue.settle(chunk.size if chunk else 0, delivered, count - delivered)

    def _encode(self, content: list[tuple[object, ...]] | pa.Table | Dropped) -> tuple[list[bytes], int]:
        """The envelopes, and how many responses they should stand for."""
        statement = self._statement
        if isinstance(content, Dropped):
            self._warn(f"{content.count:,} responses were dropped")
            statement.cover(content.count, content.earliest, content.latest)
            statement.ordered = False
            return [], 0
        times = np.array([row[0] for row in content]) if isinstance(content, list) else layout.event_times(content)
        sequences = pa.array(np.arange(statement.count, statement.count + len(times)))
        statement.cover(len(times), int(times.min()), int(times.max()))
        statement.ordered &= bool((np.diff(times, prepend=self._last_event_time) >= 0).all())
        self._last_event_time = int(times[-1])
        try:
            rows = self._complete(
                to_rows(content, self._route.keep) if isinstance(content, list) else content, sequences
            )
            return ENVELOPE.encode_batch(to_envelopes(rows, self._route.monitor, self.producer_id, sequences)), len(
                times
            )
        except Exception as error:  # this thread must outlive any response; the message could quote one
            self._warn(f"{len(times):,} responses could not be encoded ({type(error).__name__})")
            return [], len(times)

    def _complete(self, rows: pa.Table, sequences: pa.Array) -> pa.Table:
        columns = dict(zip(rows.column_names, rows.columns, strict=True))
        # Padded, so that ids sort in the order of sending.
        ids = pc.binary_join_element_wise(self.producer_id, pc.ascii_lpad(sequences.cast(pa.string()), 10, "0"), "-")
        if (given := columns.get(layout.ID)) is not None:
            ids = pc.if_else(pc.is_in(given, pa.array([None, "", INVALID])), ids, given)
        columns[layout.ID] = ids
        for name, value in self._route.defaults.items():
            columns[name] = columns[name].fill_null(value) if name in columns else pa.repeat(value, len(rows))
        return pa.table(columns)

    def _deliver(self, records: list[bytes]) -> list[bytes]:
        """Returns those that the broker did not acknowledge."""
        if not records:
            return []
        queue, route = self._queue, self._route
        try:
            self._writer.send(route.log.topics.envelopes, route.monitor, records)
            if queue.waiting_since is None:
                queue.waiting_since = time.monotonic()
            self._writer.flush()
        except Unavailable as error:
            self._warn(str(error))
            queue.waiting_since = 0
            self._writer = route.log.writer(_PATIENCE_SECONDS)  # some failures end a client for good
            return error.values if isinstance(error, Undelivered) else records
        queue.waiting_since = None
        return []

    def _warn(self, problem: str) -> None:
        if time.monotonic() - self._warned_at >= _WARNING_SECONDS:
            self._warned_at = time.monotonic()
            log.warning("monitor %s: %s", self._route.monitor, problem)
