"""Responses that came before the producer had read its policy, and so cannot be sanitized yet."""

import threading
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from driftseal.contracts.time import SECOND, now
from driftseal.producer.declaration import Declaration
from driftseal.producer.queue import Queue

_LONGEST_WAIT = 300 * SECOND


class _Call(NamedTuple):
    time: int
    rows: int
    size: int
    make: Callable[[Declaration], None]


class Backlog:
    """What waits too long, or finds no room, counts as dropped."""

    def __init__(self, queue: Queue, capacity: int) -> None:
        self._queue = queue
        self._room = capacity
        self._calls: deque[_Call] = deque()
        self._lock = threading.Lock()
        self._declaration: Declaration | None = None
        self.rows = 0

    @property
    def is_locked(self) -> bool:
        return self._lock.locked()

    def add(self, rows: int, size: int, make: Callable[[Declaration], None]) -> None:
        """`make` queues the responses, once the declaration is known."""
        with self._lock:
            declaration = self._declaration
            if declaration is None:
                self._calls.append(_Call(now(), rows, size, make))
                self.rows += rows
                self._room -= size
        if declaration is None:
            self.drop_old()
        else:  # it came a moment ago
            make(declaration)

    def drop_old(self, everything: bool = False) -> None:
        with self._lock:
            oldest_kept = now() - _LONGEST_WAIT
            while self._calls and (
                everything or self._room < 0 or self._calls[0].time < oldest_kept
            ):
                call = self._calls.popleft()
                self.rows -= call.rows
                self._room += call.size
                self._queue.drop(call.rows, call.time, call.time)

    def release(self, declaration: Declaration) -> None:
        while True:
            with self._lock:
                if not self._calls:
                    self._declaration = declaration
                    return
                call = self._calls.popleft()
            if call.time < declaration.watched_from:
                self._queue.skip(call.rows)
            else:
                call.make(declaration)
            with self._lock:
                self.rows -= call.rows
