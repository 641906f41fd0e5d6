"""What the serving threads hand to the sender, which numbers it in this order."""

import threading
import time
from collections import deque
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

from driftseal.contracts.time import now
from driftseal.producer.numbering import Dropped
from driftseal.rows import layout

CHUNK_ROWS = 5_000
_CHUNK_BYTES = 8 * 2**20
_STALLED_SECONDS = 1.0
_YIELD_SECONDS = 0.001
_ROOM_POLL_SECONDS = 0.05


class ProducerCounts(NamedTuple):
    """A producer's responses in this process."""

    observed: int
    delivered: int
    dropped: int

    @property
    def waiting(self) -> int:
        return self.observed - self.delivered - self.dropped


@dataclass(slots=True)
class Chunk:
    content: list[tuple[Any, ...]] | pa.Table | Dropped
    size: int = 0


class Taken(NamedTuple):
    chunk: Chunk | None
    drained_at: int | None  # when the queue was found empty; None if more chunks wait
    is_last: bool  # the queue is closed, and empty


class BrokerHealth:
    """Whether the broker is making room in the queue. Only the sender updates it."""

    def __init__(self) -> None:
        self._answered_last_request = False
        self._request_sent_at: float | None = None  # None between requests

    def request_sent(self) -> None:
        self._request_sent_at = time.monotonic()

    def request_answered(self) -> None:
        self._request_sent_at = None
        self._answered_last_request = True

    def request_failed(self) -> None:
        self._answered_last_request = False
        self._request_sent_at = None

    def is_answering(self) -> bool:
        if not self._answered_last_request:
            return False
        sent_at = self._request_sent_at
        return sent_at is None or time.monotonic() - sent_at < _STALLED_SECONDS


class Queue:
    """Holds about `capacity` bytes, and counts every response that it is given."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._half_full = capacity // 2
        self._size = 0
        self._chunks: deque[Chunk] = deque()
        self._filling: Chunk | None = None  # the last chunk, while it takes single responses
        self._lock = threading.Lock()
        self._progress = threading.Condition(self._lock)
        self._observed = 0
        self._delivered = 0
        self._dropped = 0
        self.closed = False
        self.urgent = threading.Event()  # wakes the sender
        self.broker = BrokerHealth()

    # The serving side

    def put(self, event_time: int | None, fields: tuple[Any, ...], size: int) -> None:
        """Queues one response, or drops it if the queue is full or closed."""
        if self._size > self._half_full and self.broker.is_answering():
            # A tight loop would otherwise outrun the sender, and lose rows.
            time.sleep(_YIELD_SECONDS)
        with self._lock:
            if event_time is None:
                # Stamped under the lock, so that no row is older than a heartbeat taken before it.
                event_time = now()
            if self._size >= self._capacity or self.closed:
                self._drop(Dropped(1, event_time, event_time))
                return
            chunk = self._filling
            if chunk is None:
                chunk = Chunk([])
                self._filling = chunk
                self._chunks.append(chunk)
            responses: list[tuple[Any, ...]] = chunk.content  # type: ignore[assignment]
            responses.append((event_time, *fields))
            chunk.size += size
            self._size += size
            self._observed += 1
            if len(responses) == CHUNK_ROWS or chunk.size >= _CHUNK_BYTES:
                self._filling = None
                self.urgent.set()

    def put_rows(self, rows: pa.Table, wait: bool) -> None:
        """The rows are in memory already, so they are taken or dropped whole."""
        with self._lock:
            has_room = self._await_room(wait)
            if layout.EVENT_TIME not in rows.schema.names:
                stamp = pa.scalar(now(), layout.TIMESTAMP)
                rows = rows.append_column(layout.EVENT_TIME, pa.repeat(stamp, len(rows)))
            if not has_room:
                times = layout.event_times(rows)
                self._drop(Dropped(len(rows), int(times.min()), int(times.max())))
                return
            row_size = rows.nbytes // len(rows) + 1
            chunk_rows = max(1, min(CHUNK_ROWS, _CHUNK_BYTES // row_size))
            for start in range(0, len(rows), chunk_rows):
                part = rows.slice(start, chunk_rows)
                self._chunks.append(Chunk(part, row_size * len(part)))
            self._filling = None
            self._size += row_size * len(rows)
            self._observed += len(rows)
            self.urgent.set()

    def drop(self, count: int, earliest: int, latest: int) -> None:
        """Counts responses as lost to the windows of this span of event time."""
        with self._lock:
            self._drop(Dropped(count, earliest, latest))

    def drop_undated(self, count: int, dropped_at: int) -> None:
        """Counts as lost responses whose event time is not known. The sender estimates it."""
        with self._lock:
            self._drop(Dropped(count, dropped_at, dropped_at, is_dated=False))

    def skip(self, count: int) -> None:
        """Counts as dropped responses that no window is waiting for."""
        with self._lock:
            self._observed += count
            self._dropped += count

    @property
    def is_locked(self) -> bool:
        return self._lock.locked()

    @property
    def counts(self) -> ProducerCounts:
        with self._lock:
            return ProducerCounts(self._observed, self._delivered, self._dropped)

    def await_sent(self, timeout: float | None) -> None:
        with self._lock:
            target = self._observed
            self.urgent.set()
            self._progress.wait_for(lambda: self._delivered + self._dropped >= target, timeout)

    def close(self) -> None:
        with self._lock:
            self.closed = True
            self.urgent.set()

    def abandon(self) -> None:
        """Whatever the broker has not acknowledged by now counts as dropped."""
        with self._lock:
            self._dropped = self._observed - self._delivered

    def _await_room(self, even_if_broker_is_down: bool) -> bool:
        """Waits while the broker is making room. Returns whether there is some."""
        while self._size >= self._capacity and not self.closed:
            if not even_if_broker_is_down and not self.broker.is_answering():
                return False
            self._progress.wait(_ROOM_POLL_SECONDS)
        return not self.closed

    def _drop(self, dropped: Dropped) -> None:
        self._observed += dropped.count
        self._dropped += dropped.count
        self._filling = None
        # Drops take no room, so those in a run share a chunk, or an outage would fill the memory.
        for chunk in reversed(self._chunks):
            earlier = chunk.content
            if not isinstance(earlier, Dropped):
                break
            if earlier.is_dated == dropped.is_dated:
                earlier.extend(dropped)
                return
        self._chunks.append(Chunk(dropped))

    # The sender's side

    def take(self) -> Taken:
        """The oldest chunk, if there is one."""
        with self._lock:
            chunk = self._chunks.popleft() if self._chunks else None
            if self._chunks:
                return Taken(chunk, None, False)
            self._filling = None
            return Taken(chunk, now(), self.closed)

    def settle(self, size: int, delivered: int, dropped: int) -> None:
        """Frees a chunk's room, and counts what became of its responses."""
        with self._lock:
            self._size -= size
            self._delivered += delivered
            # `abandon` may have counted them as dropped already.
            self._dropped = min(self._dropped + dropped, self._observed - self._delivered)
            self._progress.notify_all()
