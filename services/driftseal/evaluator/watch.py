"""Sees whether the threads that judge still make steps, and stops them at their next."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from driftseal.contracts.errors import Unavailable


class Watch:
    def __init__(self) -> None:
        self._is_stopped = False
        self._stepped_at: dict[int, float] = {}  # by thread

    @contextmanager
    def working(self) -> Iterator[None]:
        """Within the block, this thread is expected to make steps."""
        self._stepped_at[threading.get_ident()] = time.monotonic()
        try:
            yield
        finally:
            del self._stepped_at[threading.get_ident()]

    def step(self) -> None:
        """Raises `Unavailable` after `stop`, so that a large window does not delay a restart."""
        if self._is_stopped:
            raise Unavailable("the evaluator is stopping")
        if threading.get_ident() in self._stepped_at:
            self._stepped_at[threading.get_ident()] = time.monotonic()

    def stop(self) -> None:
        self._is_stopped = True

    def seen_at(self) -> float:
        """The last step of the thread that has been still for longest. Now, if none works."""
        return min(self._stepped_at.copy().values(), default=time.monotonic())
