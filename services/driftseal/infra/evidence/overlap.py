"""Many calls to the store at once, so that their waits overlap."""

from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from driftseal.infra.evidence.store import Store

Item = TypeVar("Item")
Value = TypeVar("Value")

_THREADS = 32
_THREADS_ON_A_DISK = 4  # more only cost processor time
_FEWEST_ON_A_DISK = 64  # for fewer calls to a local disk, threads cost more than the waits


def overlapped(store: Store, call: Callable[[Item], Value], items: Collection[Item]) -> list[Value]:
    """The results of `call`, which uses the store, in the order of the items."""
    fewest = 2 if store.is_remote else _FEWEST_ON_A_DISK
    if len(items) < fewest:
        return list(map(call, items))
    threads = _THREADS if store.is_remote else _THREADS_ON_A_DISK
    with ThreadPoolExecutor(threads, "store") as pool:
        return list(pool.map(call, items))
