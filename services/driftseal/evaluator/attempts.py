"""Counts attempts in the store, so that a window which kills evaluators cannot do so for ever."""

from collections.abc import Iterator
from contextlib import contextmanager

from driftseal.infra.evidence import paths
from driftseal.infra.evidence.documents import Manifest
from driftseal.infra.evidence.store import Store

MOST_ATTEMPTS = 5
# A death marks every window that was being judged. Later attempts are made alone, so that only
# the window which kills is given up.
_ATTEMPTS_BESIDE_OTHERS = 2


class MustBeAlone(Exception):
    """The window may be tried again only while no other is judged."""


@contextmanager
def attempt(store: Store, manifest: Manifest, is_alone: bool) -> Iterator[bool]:
    """Yields whether the window may be tried once more. Raises `MustBeAlone`.

    Each attempt puts a mark in the store, which stays only if the process dies within the block.
    A block that ends well also deletes the marks of the attempts before it.
    """
    folder = paths.attempts(manifest.window.monitor)
    earlier_marks = []
    own_mark = None
    for number in range(MOST_ATTEMPTS):
        if number == _ATTEMPTS_BESIDE_OTHERS and not is_alone:
            raise MustBeAlone
        mark = f"{folder}/{manifest.sequence:012}-{number}"
        if store.create(mark, b""):
            own_mark = mark
            break
        earlier_marks.append(mark)
    try:
        yield own_mark is not None
        for mark in earlier_marks:
            store.delete(mark)
    finally:
        if own_mark:
            store.delete(own_mark)
