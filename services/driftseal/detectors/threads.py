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

_one_user_at_a_time = threading.RLock()  # the limit holds for the whole process
if hasattr(os, "register_at_fork"):  # not on Windows
    # A child forked while another thread held the lock would wait for ever.
    _release = _one_user_at_a_time.release
    os.register_at_fork(
        before=_one_user_at_a_time.acquire, after_in_parent=_release, after_in_child=_release
    )


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[int]:
    """Yields how many threads BLAS had, for a caller that shares out its own work."""
    with _one_user_at_a_time:
        libraries = _blas().lib_controllers
        before = [library.num_threads for library in libraries]
        for library in libraries:
            library.set_num_threads(1)
        try:
            yield max(before, default=1)
        finally:
            for library, threads in zip(libraries, before, strict=True):
                library.set_num_threads(threads)


def shared_out(work: Callable[[Part], Value], parts: Sequence[Part]) -> list[Value]:
    """`work` of each part, in order, on as many threads as BLAS would have used."""
    with one_blas_thread() as workers:
        if min(workers, len(parts)) < 2:
            return list(map(work, parts))
        with ThreadPoolExecutor(workers) as pool:
            return list(pool.map(work, parts))
