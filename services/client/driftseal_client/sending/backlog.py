"""Responses that came before the producer had read its policy, and so cannot be sanitized yet."""

import threading
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from driftseal_client.clock import NEVER, SECOND, now
from driftseal_client.declaration import Declaration
from driftseal_client.sending.queue import Queue

_LONGEST_WAIT = 300 * SECOND


class _HeldCall(NamedTuple):
    held_at: int
    rows: int
    size: int
    event_time: int | None  # None for a table, whose time column the policy may name
    queue_it: Callable[[Declaration], None]


class Backlog:
    """Holds calls until the policy is read. What waits too long, or finds no room, is dropped."""

    def __init__(self, queue: Queue, capacity: int) -> None:
        self._queue = queue
        self._room = capacity
        self._calls: deque[_HeldCall] = deque()
        self._lock = threading.Lock()
        self._declaration: Declaration | None = None
        self.rows = 0

    @property
    def is_locked(self) -> bool:
        return self._lock.locked()

    def add(
        self,
        rows: int,
        size: int,
        event_time: int | None,
        queue_it: Callable[[Declaration], None],
    ) -> None:
        """`queue_it` is called once the declaration is known."""
        with self._lock:
            declaration = self._declaration
            if declaration is None:
                self._calls.append(_HeldCall(now(), rows, size, event_time, queue_it))
                self.rows += rows
                self._room -= size
        if declaration is None:
            self.drop_old()
        else:  # the policy came a moment ago
            queue_it(declaration)

    def drop_old(self, everything: bool = False) -> None:
        """Drops the oldest calls, until the rest are recent and fit."""
        with self._lock:
            oldest_allowed = now() - _LONGEST_WAIT
            while self._calls:
                may_wait = self._room >= 0 and self._calls[0].held_at >= oldest_allowed
                if may_wait and not everything:
                    return
                self._drop(self._calls.popleft())

    def release(self, declaration: Declaration) -> None:
        """Queues all that waits, in order."""
        while True:
            with self._lock:
                if not self._calls:
                    self._declaration = declaration
                    return
                call = self._calls.popleft()
            if max(call.held_at, call.event_time or NEVER) < declaration.watched_from:
                self._queue.skip(call.rows)
            else:
                call.queue_it(declaration)
            with self._lock:
                self.rows -= call.rows
                self._room += call.size

    def _drop(self, call: _HeldCall) -> None:
        self.rows -= call.rows
        self._room += call.size
        if call.event_time is None:
            self._queue.drop_undated(call.rows, call.held_at)
        else:
            self._queue.drop(call.rows, call.event_time, call.event_time)
