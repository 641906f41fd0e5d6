"""Holds BLAS to one thread, and shares work out among Python's threads instead.

BLAS's own threads wait by spinning, which on a busy machine makes small products many times slower.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

Part = TypeVar("Part")
Value = TypeVar("Value")


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _Limit:
    """It holds for the whole process, from its first user's start to its last user's end.

    No user waits for another, or a large window would hold up every small one.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._users: list[int] = []  # their threads
        self._before: list[int] = []  # each library's threads

    def join(self) -> int:
        """Returns how many threads BLAS had."""
        with self.lock:
            if not self._users:
                self._before = [library.num_threads for library in _blas().lib_controllers]
                _set_threads([1] * len(self._before))
            self._users.append(threading.get_ident())
            return max(self._before, default=1)

    def leave(self) -> None:
        with self.lock:
            self._users.remove(threading.get_ident())
            if not self._users:
                _set_threads(self._before)

    def after_fork(self) -> None:
        """A child has none of its parent's other threads."""
        was_held = bool(self._users)
        self._users = [user for user in self._users if user == threading.get_ident()]
        if was_held and not self._users:
            _set_threads(self._before)
        self.lock.release()


def _set_threads(counts: list[int]) -> None:
    for library, count in zip(_blas().lib_controllers, counts, strict=True):
        library.set_num_threads(count)


_limit = _Limit()
if hasattr(os, "register_at_fork"):  # not on Windows
    os.register_at_fork(
        before=_limit.lock.acquire,
        after_in_parent=_limit.lock.release,
        after_in_child=_limit.after_fork,
    )


@contextmanager
def one_blas_thread() -> Iterator[int]:
    """Yields how many threads BLAS had, for a caller that shares out its own work."""
    threads = _limit.join()
    try:
        yield threads
    finally:
        _limit.leave()


def shared_out(work: Callable[[Part], Value], parts: Sequence[Part]) -> list[Value]:
    """`work` of each part, in order, on as many threads as BLAS would have used."""
    with one_blas_thread() as workers:
        if min(workers, len(parts)) < 2:
            return list(map(work, parts))
        with ThreadPoolExecutor(workers) as pool:
            return list(pool.map(work, parts))
