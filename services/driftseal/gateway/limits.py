"""How much one request, one token and all requests together may ask."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from driftseal.contracts.errors import DriftsealError, Unavailable

BODY_BYTES = 32 * 2**20  # after decompression
QUOTED_CHARACTERS = 60  # of a caller's own text, in an answer
ROWS = 10_000
# Parsed, a small value takes many times its text.
OBJECTS_AND_ARRAYS = 1_000_000
VALUES = 5_000_000
READING_SECONDS = 60
REQUEST_BYTES = 64 * 2**10  # what a request holds besides its body
_BYTES_IN_FLIGHT = 8 * BODY_BYTES
_REQUEST_COST_ROWS = 50  # a request costs about as much as this many rows, besides its own


class TooLarge(DriftsealError):
    """The request has too many bytes or rows."""


class TooFast(DriftsealError):
    """The token has used up its rate."""

    def __init__(self, rate: int, seconds: int) -> None:
        super().__init__(f"this token may send {rate:,} rows a second: try again in {seconds} s")
        self.seconds = seconds


def check_bytes(count: int) -> None:
    if count > BODY_BYTES:
        raise TooLarge(f"a request may hold {BODY_BYTES // 2**20} MiB: send smaller batches")


def check_json(text: bytes) -> None:
    """Before it is parsed. Brackets and commas inside strings count too."""
    if len(text) <= OBJECTS_AND_ARRAYS:
        return
    characters = np.frombuffer(text, np.uint8)  # NumPy counts them several times as fast
    commas, objects, arrays = (int(np.count_nonzero(characters == mark)) for mark in b",{[")
    check_values(commas, containers=objects + arrays)


def check_values(count: int, containers: int = 0) -> None:
    if containers > OBJECTS_AND_ARRAYS or count > VALUES:
        raise TooLarge(
            f"a request may hold {ROWS:,} rows, {OBJECTS_AND_ARRAYS:,} objects and arrays, "
            f"and {VALUES:,} values: send smaller batches"
        )


def check_rows(count: int) -> None:
    if count > ROWS:
        raise TooLarge(f"a request may hold {ROWS:,} rows: send smaller batches")


class RateLimiter:
    """Each token may run a second ahead of its rate.

    Rows are charged after their request, when they have been counted, so any batch can pass.
    """

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._lock = threading.Lock()
        self._paid_off_at: dict[int | None, float] = {}  # by token

    def admit(self, token: int | None) -> None:
        seconds_ahead = self._paid_off_at.get(token, 0) - time.monotonic()
        if seconds_ahead > 1:
            raise TooFast(self._rate, math.ceil(seconds_ahead - 1))
        self.charge(token, _REQUEST_COST_ROWS)

    def charge(self, token: int | None, rows: int) -> None:
        with self._lock:
            start = max(self._paid_off_at.get(token, 0), time.monotonic())
            self._paid_off_at[token] = start + rows / self._rate


class MemoryBudget:
    """The memory that requests in flight share. Only the event loop uses it."""

    def __init__(self) -> None:
        self._taken = 0

    @contextmanager
    def reserve(self, size: int) -> Iterator[None]:
        if self._taken + size > _BYTES_IN_FLIGHT:
            raise Unavailable("the gateway is busy")
        self._taken += size
        try:
            yield
        finally:
            self._taken -= size
