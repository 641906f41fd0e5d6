"""BLAS on one thread. Its pool waits by spinning, which on a busy machine makes a small product many times slower."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

_one_user_at_a_time = threading.RLock()  # the limit holds for the whole process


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
