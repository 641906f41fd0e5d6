"""What the serving threads hand to the sender. A response's place here is its sequence number."""

import threading
import time
from collections import deque
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

from driftseal.contracts.time import now
from driftseal.rows import layout

CHUNK_ROWS = 5_000
_CHUNK_BYTES = 8 * 2**20
_STALLED_SECONDS = 1.0
_YIELD_SECONDS = 0.001


class ProducerCounts(NamedTuple):
    observed: int
    delivered: int
    dropped: int

    @property
    def waiting(self) -> int:
        return self.observed - self.delivered - self.dropped


@dataclass(slots=True)
class Dropped:
    """Responses that found no room. They keep their numbers, so the windows that they were for show the loss."""

    count: int
    earliest: int
    latest: int


@dataclass(slots=True)
class Chunk:
    content: list[tuple[Any, ...]] | pa.Table | Dropped
    size: int = 0


class Queue:
    def __init__(self, capacity: int) -> None:
        self._capacity, self._half_full, self._size = capacity, capacity // 2, 0
        self._chunks: deque[Chunk] = deque()
        self._filling: Chunk | None = None
        self._lock = threading.Lock()
        self._progress = threading.Condition(self._lock)
        self._observed = self._delivered = self._dropped = 0
        self.closed = False
        self.urgent = threading.Event()
        # When the sender began to wait for the broker; 0 until the broker has answered, and after it has failed.
        self.waiting_since: float | None = 0

    # The serving side

    def put(self, event_time: int | None, fields: tuple[Any, ...], size: int) -> None:
        if self._size > self._half_full and self._broker_answers():
            time.sleep(
                _YIELD_SECONDS
            )  # a tight loop would otherwise outrun the sender, and lose rows
        with self._lock:
            has_room = self._size < self._capacity and not self.closed
            # Stamped under the lock, so that no row is older than a heartbeat taken before it.
            event_time = now() if event_time is None else event_time
            if not has_room:
                self._drop(1, event_time, event_time)
                return
            if (chunk := self._filling) is None:
                chunk = self._filling = Chunk([])
                self._chunks.append(chunk)
            responses: list[tuple[Any, ...]] = chunk.content  # type: ignore[assignment]
            responses.append((event_time, *fields))
            chunk.size += size
            self._size += size
            self._observed += 1
            if len(responses) == CHUNK_ROWS or chunk.size >= _CHUNK_BYTES:
                self._filling = None
                self.urgent.set()

    def put_rows(self, rows: pa.Table, patient: bool) -> None:
        """The rows are in memory already, so they are taken or dropped whole."""
        with self._lock:
            has_room = self._await_room(patient)
            if layout.EVENT_TIME not in rows.schema.names:
                rows = rows.append_column(
                    layout.EVENT_TIME, pa.repeat(pa.scalar(now(), layout.TIMESTAMP), len(rows))
                )
            if not has_room:
                times = layout.event_times(rows)
                self._drop(len(rows), int(times.min()), int(times.max()))
                return
            row_size = rows.nbytes // len(rows) + 1
            stride = max(1, min(CHUNK_ROWS, _CHUNK_BYTES // row_size))
            parts = (rows.slice(start, stride) for start in range(0, len(rows), stride))
            self._chunks.extend(Chunk(part, row_size * len(part)) for part in parts)
            self._filling = None
            self._size += row_size * len(rows)
            self._observed += len(rows)
            self.urgent.set()

    def drop(self, count: int, earliest: int, latest: int) -> None:
        """Numbers responses of this span that will not be sent, so that their windows show it."""
        with self._lock:
            self._drop(count, earliest, latest)

    def skip(self, count: int) -> None:
        """Counts as dropped responses that no window is waiting for."""
        with self._lock:
            self._observed += count
            self._dropped += count

    @property
    def is_locked(self) -> bool:
        return self._lock.locked()

    def _broker_answers(self) -> bool:
        since = self.waiting_since
        return since is None or (since > 0 and time.monotonic() - since < _STALLED_SECONDS)

    def _await_room(self, patient: bool) -> bool:
        """Tables that outrun a working broker wait for it. Only a patient caller waits for one that is down."""
        while self._size >= self._capacity and not self.closed:
            if not patient and not self._broker_answers():
                return False
            self._progress.wait(0.05)
        return not self.closed

    def _drop(self, count: int, earliest: int, latest: int) -> None:
        self._observed += count
        self._dropped += count
        self._filling = None
        if self._chunks and isinstance(last := self._chunks[-1].content, Dropped):
            last.count, last.earliest, last.latest = (
                last.count + count,
                min(last.earliest, earliest),
                max(last.latest, latest),
            )
        else:
            self._chunks.append(Chunk(Dropped(count, earliest, latest)))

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

    # The sender's side

    def take(self) -> tuple[Chunk | None, int | None, bool]:
        """The oldest chunk. If no more wait, also the time of that fact, and whether the queue is closed."""
        with self._lock:
            chunk = self._chunks.popleft() if self._chunks else None
            if self._chunks:
                return chunk, None, False
            self._filling = None
            return chunk, now(), self.closed

    def settle(self, size: int, delivered: int, dropped: int) -> None:
        with self._lock:
            self._size -= size
            self._delivered += delivered
            self._dropped = min(self._dropped + dropped, self._observed - self._delivered)
            self._progress.notify_all()
