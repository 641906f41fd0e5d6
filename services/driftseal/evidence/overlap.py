"""Many calls to the store at once, where it is slow. On a fast disk, threads would cost more than the waits."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")

_LONG_CALL_SECONDS, _LEEWAY_SECONDS = 0.002, 0.01
_THREADS = 32


def overlapped(call: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
    values, rest, started = [], iter(items), time.monotonic()
    for item in rest:
        values.append(call(item))
        if time.monotonic() - started > _LEEWAY_SECONDS + _LONG_CALL_SECONDS * len(values):
            with ThreadPoolExecutor(_THREADS, "store") as pool:
                values += pool.map(call, rest)
    return values
