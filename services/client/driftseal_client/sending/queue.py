"""What the serving threads hand to the sender, which numbers it in this order."""

import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple, Protocol

from driftseal_client.clock import NEVER, SECOND, now
from driftseal_client.rows.responses import Response, placeholder
from driftseal_client.sending.numbering import Dropped

CHUNK_ROWS = 5_000
CHUNK_BYTES = 8 * 2**20
_INBOX_BYTES = 2**16
_STALLED_SECONDS = 1.0
_JOB_PATIENCE_SECONDS = 30
_YIELD_SECONDS = 0.001
_ROOM_POLL_SECONDS = 0.05
# A drop that ends its chunk is charged to its own window alone, but costs three requests. Only so
# many do that in each period.
_SEPARATE_DROPS = 5
_SEPARATE_DROPS_PERIOD = 5 * SECOND
_PLACEHOLDER_BYTES = 100

_time_of = itemgetter(0)


class ProducerCounts(NamedTuple):
    """A producer's responses in this process."""

    observed: int
    delivered: int
    dropped: int

    @property
    def waiting(self) -> int:
        return self.observed - self.delivered - self.dropped


class Table(Protocol):
    """Many responses in columns, as `driftseal.Producer` takes them."""

    def __len__(self) -> int: ...

    def event_times(self) -> list[int]: ...

    def records(self) -> list[dict[str, Any]]:
        """Each row with the fields of the gateway's JSON."""


@dataclass(slots=True)
class Chunk:
    content: list[Response] | Table | Dropped
    size: int = 0


class Taken(NamedTuple):
    chunk: Chunk | None
    drained_at: int | None  # when the queue was found empty; None if more chunks wait
    is_last: bool  # the queue is closed, and empty
    suspend_at: int | None = None  # the count of responses, if the producer rests after these


class BrokerHealth:
    """Whether the broker is making room in the queue. Only the sender updates it."""

    def __init__(self) -> None:
        self.has_ever_answered = False
        self._has_failed = False  # at the last request
        # None between requests. A new broker gets the time for one, or a first burst would be lost.
        self._request_sent_at: float | None = time.monotonic()

    def request_sent(self) -> None:
        self._request_sent_at = time.monotonic()

    def request_answered(self) -> None:
        self._request_sent_at = None
        self._has_failed = False
        self.has_ever_answered = True

    def request_failed(self) -> None:
        self._has_failed = True
        self._request_sent_at = None

    def is_answering(self) -> bool:
        if self._has_failed:
            return False
        sent_at = self._request_sent_at
        return sent_at is None or time.monotonic() - sent_at < _STALLED_SECONDS


class Queue:
    """Holds about `capacity` bytes, and counts every response that it is given.

    Single responses gather in a small inbox, so that a serving thread seldom needs the lock.
    Whoever takes the lock empties the inbox first.
    """

    def __init__(self, capacity: int, may_pause: bool) -> None:
        self._capacity = capacity
        self._pause_above = capacity // 2 if may_pause else sys.maxsize
        self._size = 0
        self._inbox: list[Response] = []
        self._inbox_size = 0  # threads may race on it, which only blurs an estimate
        self._inbox_capacity = min(_INBOX_BYTES, capacity // 100)
        self._drained_at = NEVER
        self._settled_at = time.monotonic()
        self._chunks: deque[Chunk] = deque()
        self._filling: Chunk | None = None  # the last chunk, while it takes single responses
        self._separate_drops_at = deque([NEVER], _SEPARATE_DROPS)
        self._lock = threading.Lock()
        self._progress = threading.Condition(self._lock)
        self._observed = 0
        self._delivered = 0
        self._dropped = 0
        # The counts of responses at which a suspension was last asked for, and acknowledged.
        self._suspend_at: int | None = None
        self._suspended_at: int | None = None
        self.has_given_times = False  # whether a caller has dated a response itself
        self.has_default_times = False  # whether one has gone without, and so got the present
        self.is_for_job = False  # a job would rather wait than lose rows
        self.closed = False
        self.urgent = threading.Event()  # wakes the sender
        self.broker = BrokerHealth()

    # The serving side

    def put(self, response: Response, size: int) -> None:
        """Queues one response. It is dropped if the queue is full or closed."""
        if self._size > self._pause_above and self.broker.is_answering():
            # A tight loop would otherwise outrun the sender, and lose rows.
            time.sleep(_YIELD_SECONDS)
        self._inbox.append(response)
        self._inbox_size += size
        if self._inbox_size > self._inbox_capacity:
            with self._lock:
                if self.is_for_job:
                    self._await_room(False)
                self._empty_inbox()

    def put_held(self, response: Response, size: int) -> None:
        """As `put`, for one that has waited for the policy, and keeps its earlier time."""
        with self._locked():
            self._add([response], size)

    def put_table(self, cut: Callable[[int], list[tuple[Table, int]]], wait: bool) -> None:
        """A table is in memory already, so it is taken or dropped whole.

        `cut` gets the time for rows that have none, and returns the parts with their sizes.
        """
        with self._locked():
            has_room = self._await_room(wait)
            for part, size in cut(now()):
                if has_room:
                    self._chunks.append(Chunk(part, size))
                    self._size += size
                    self._observed += len(part)
                else:
                    times = part.event_times()
                    self._drop(Dropped(len(times), min(times), max(times)))
            self._filling = None
            self.urgent.set()

    def drop(self, count: int, earliest: int, latest: int) -> None:
        """Counts responses as lost to the windows of this span of event time."""
        with self._locked():
            self._drop(Dropped(count, earliest, latest))

    def drop_undated(self, count: int, dropped_at: int) -> None:
        """Counts as lost responses whose event time is not known. The sender estimates it."""
        with self._locked():
            self._drop(Dropped(count, dropped_at, dropped_at, is_dated=False))

    def skip(self, count: int) -> None:
        """Counts as dropped responses that no window is waiting for."""
        with self._locked():
            self._observed += count
            self._dropped += count

    @property
    def is_locked(self) -> bool:
        return self._lock.locked()

    @property
    def counts(self) -> ProducerCounts:
        with self._locked():
            return ProducerCounts(self._observed, self._delivered, self._dropped)

    def await_sent(self, timeout: float | None) -> None:
        with self._locked():
            target = self._observed
            self.urgent.set()
            self._progress.wait_for(lambda: self._delivered + self._dropped >= target, timeout)

    def await_drained(self) -> None:
        """Waits until all is sent, for as long as the broker takes more."""
        while self.counts.waiting and self._is_draining():
            self.await_sent(_STALLED_SECONDS)

    def suspend(self, timeout: float | None) -> None:
        """Waits until a closing heartbeat covers every response, or another one comes."""
        with self._locked():
            target = self._observed
            self._suspend_at = target
            self.urgent.set()
            self._progress.wait_for(
                lambda: self._suspended_at == target or self._observed > target or self.closed,
                timeout,
            )

    def close(self) -> None:
        with self._locked():
            self.closed = True
            self.urgent.set()

    def abandon(self) -> None:
        """Whatever the broker has not acknowledged by now counts as dropped."""
        with self._locked():
            self._dropped = self._observed - self._delivered

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with self._lock:
            self._empty_inbox()
            yield

    def _empty_inbox(self) -> None:
        responses = self._inbox.copy()
        if not responses:
            return
        del self._inbox[: len(responses)]  # other threads may have added more
        size = self._inbox_size
        self._inbox_size = 0
        # A thread may have read the clock before a heartbeat, which vouched for all earlier times.
        if not self.has_given_times and min(map(_time_of, responses)) < self._drained_at:
            responses = [(max(each[0], self._drained_at), *each[1:]) for each in responses]
        self._add(responses, size)

    def _add(self, responses: list[Response], size: int) -> None:
        will_have_room = self.is_for_job and self._is_draining()
        if self.closed or (self._size >= self._capacity and not will_have_room):
            for event_time in map(_time_of, responses):
                self._drop(Dropped(1, event_time, event_time))
            return
        self._observed += len(responses)
        self._append(responses, size)

    def _append(self, responses: list[Response], size: int) -> None:
        chunk = self._filling
        if chunk is None:
            chunk = Chunk([])
            self._filling = chunk
            self._chunks.append(chunk)
        content: list[Response] = chunk.content  # type: ignore[assignment]
        room = CHUNK_ROWS - len(content)
        content += responses[:room]
        chunk.size += size
        self._size += size
        if len(content) == CHUNK_ROWS or chunk.size >= CHUNK_BYTES:
            self._filling = None
            self.urgent.set()
        if len(responses) > room:
            self._append(responses[room:], 0)

    def _await_room(self, even_if_broker_is_down: bool) -> bool:
        """Waits while the broker is making room. Returns whether there is some."""
        while self._size >= self._capacity and not self.closed:
            if not even_if_broker_is_down and not self._is_draining():
                return False
            self.urgent.set()
            self._progress.wait(_ROOM_POLL_SECONDS)
        return not self.closed

    def _is_draining(self) -> bool:
        if self.is_for_job:
            return time.monotonic() - self._settled_at < _JOB_PATIENCE_SECONDS
        return self.broker.is_answering()

    def _drop(self, dropped: Dropped) -> None:
        self._observed += dropped.count
        if self._filling and dropped.count == 1:
            if now() - self._separate_drops_at[0] < _SEPARATE_DROPS_PERIOD:
                self._add_placeholder(self._filling, dropped)
                return
            self._separate_drops_at.append(now())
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

    def _add_placeholder(self, chunk: Chunk, dropped: Dropped) -> None:
        """It counts as dropped when its chunk is settled, since it is never delivered."""
        responses: list[Response] = chunk.content  # type: ignore[assignment]
        event_time = dropped.earliest if dropped.is_dated else responses[-1][0]
        self._append([placeholder(event_time)], _PLACEHOLDER_BYTES)

    # The sender's side

    def take(self) -> Taken:
        """The oldest chunk, if there is one."""
        drained_at = now()  # before the inbox is emptied, so that it vouches for no row in there
        with self._locked():
            chunk = self._chunks.popleft() if self._chunks else None
            if self._chunks:
                return Taken(chunk, None, False)
            self._filling = None
            suspend_at = self._observed if self._suspend_at == self._observed else None
            self._drained_at = drained_at
            return Taken(chunk, drained_at, self.closed, suspend_at)

    def is_suspended(self, taken: Taken) -> bool:
        """Whether a closing heartbeat has said all that there is to say."""
        return taken.suspend_at is not None and taken.suspend_at == self._suspended_at

    def note_suspended(self, taken: Taken) -> None:
        with self._locked():
            self._suspended_at = taken.suspend_at
            self._progress.notify_all()

    def settle(self, size: int, delivered: int, dropped: int) -> None:
        """Frees a chunk's room, and counts what became of its responses."""
        with self._locked():
            self._size -= size
            self._settled_at = time.monotonic()
            self._delivered += delivered
            # `abandon` may have counted them as dropped already.
            self._dropped = min(self._dropped + dropped, self._observed - self._delivered)
            self._progress.notify_all()
