"""Lets many threads wait on the store while one computes.

Python runs one thread at a time in any case, and threads that contend for it are all slowed.
Turns only order the work. No result depends on them.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import ParamSpec, TypeVar

from driftseal.evaluator.watch import Watch
from driftseal.infra.evidence.store import Store

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

_LONGEST_TURN_SECONDS = 0.25
_MOST_OUT_OF_TURN = 3  # threads. Each may hold large matrices.
_READERS = 32


class Turns:
    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._changing = threading.Lock()
        self._holder: int | None = None
        self._began = 0.0
        self._takers: set[int] = set()  # threads
        self._out_of_turn: set[int] = set()
        self._alone = threading.Lock()

    @contextmanager
    def taking(self) -> Iterator[None]:
        """Within the block, this thread computes in its turn."""
        self._takers.add(threading.get_ident())
        self._begin()
        try:
            yield
        finally:
            self._end()
            self._takers.remove(threading.get_ident())

    def aside(
        self, wait: Callable[Arguments, Value], *given: Arguments.args, **named: Arguments.kwargs
    ) -> Value:
        """Calls something that waits, while another thread has a turn."""
        if threading.get_ident() not in self._takers:
            return wait(*given, **named)
        self._end()
        try:
            return wait(*given, **named)
        finally:
            self._begin()

    @contextmanager
    def one_at_a_time(self) -> Iterator[None]:
        """For a block that holds much memory while it waits on the store."""
        self.aside(self._alone.acquire)
        try:
            yield
        finally:
            self._alone.release()

    def end_if_long(self) -> None:
        """A thread that compiles, or builds a large baseline, goes on beside the others."""
        with self._changing:
            is_long = time.monotonic() - self._began > _LONGEST_TURN_SECONDS
            if self._holder and is_long and len(self._out_of_turn) < _MOST_OUT_OF_TURN:
                self._out_of_turn.add(self._holder)
                self._release()

    def _begin(self) -> None:
        self._turn.acquire()
        self._began = time.monotonic()
        self._holder = threading.get_ident()

    def _end(self) -> None:
        with self._changing:
            self._out_of_turn.discard(threading.get_ident())
            if self._holder == threading.get_ident():
                self._release()

    def _release(self) -> None:
        self._holder = None
        self._turn.release()


class StoreInTurns:
    """A `Store` whose callers give up their turn while they wait. Each read is a step.

    A read or a write in a folder keeps the turn, since handing that over costs more than it saves.
    """

    def __init__(self, store: Store, turns: Turns, watch: Watch) -> None:
        self.is_remote = store.is_remote
        self._store = store
        self._turns = turns
        self._watch = watch
        self._readers = ThreadPoolExecutor(_READERS, "store")
        self._ahead: dict[str, Future[bytes | None]] = {}

    def read_ahead(self, paths: Iterable[str]) -> None:
        """Begins to read files that are named by their content, and so cannot change."""
        if not self.is_remote:
            return
        for path in paths:
            self._ahead[path] = self._readers.submit(self._store.read, path)

    def forget(self, paths: Iterable[str]) -> None:
        """What was read ahead, if it is not needed after all."""
        for path in paths:
            self._ahead.pop(path, None)

    def read(self, path: str, span: tuple[int, int] | None = None) -> bytes | None:
        self._watch.step()
        if not self.is_remote:
            return self._store.read(path, span)
        ahead = None if span else self._ahead.pop(path, None)
        if ahead is None:
            return self._turns.aside(self._store.read, path, span)
        return ahead.result() if ahead.done() else self._turns.aside(ahead.result)

    def create(self, path: str, data: bytes | memoryview) -> bool:
        if not self.is_remote:
            return self._store.create(path, data)
        return self._turns.aside(self._store.create, path, data)

    def names(self, folder: str) -> list[str]:
        return self._turns.aside(self._store.names, folder)

    def delete(self, path: str) -> None:
        self._turns.aside(self._store.delete, path)

    def erase(self, path: str) -> bool:
        return self._turns.aside(self._store.erase, path)

    def close(self) -> None:
        self._readers.shutdown(cancel_futures=True)
