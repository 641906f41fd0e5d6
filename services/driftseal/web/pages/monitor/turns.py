"""Views that hold stored rows in memory take turns, so that many at once cannot exhaust it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from driftseal.contracts.errors import Unavailable

_AT_ONCE = 2
_PATIENCE_SECONDS = 5  # a request that waits holds one of the server's threads

_turns = threading.Semaphore(_AT_ONCE)


@contextmanager
def turn_to_read_rows() -> Iterator[None]:
    """Raises `Unavailable` if none comes in time."""
    if not _turns.acquire(timeout=_PATIENCE_SECONDS):
        raise Unavailable("other pages are reading stored rows: try again shortly")
    try:
        yield
    finally:
        _turns.release()
