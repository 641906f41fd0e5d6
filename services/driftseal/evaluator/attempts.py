"""Marks in the store that outlive the process, so that a window which kills evaluators cannot do so for ever."""

from collections.abc import Iterator
from contextlib import contextmanager

from driftseal.infra.evidence import paths
from driftseal.infra.evidence.documents import Manifest
from driftseal.infra.evidence.store import Store

MOST_ATTEMPTS = 5


@contextmanager
def attempt(store: Store, manifest: Manifest) -> Iterator[bool]:
    """Whether the window may be tried once more. Only a process that dies within the block leaves its mark."""
    folder = paths.attempts(manifest.window.monitor)
    marks = [f"{folder}/{manifest.sequence:012}-{number}" for number in range(MOST_ATTEMPTS)]
    mine = next((at for at, mark in enumerate(marks) if store.create(mark, b"")), None)
    spent = marks[mine : mine + 1] if mine is not None else []
    try:
        yield mine is not None
        spent = marks if mine is None else marks[: mine + 1]
    finally:
        for mark in spent:
            store.delete(mark)
