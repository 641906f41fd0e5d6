"""Signs of life during long work, on a terminal only."""

import sys
import time
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

T = TypeVar("T")
_PATIENCE_SECONDS = 0.5


def working(doing: str) -> AbstractContextManager[object]:
    """A spinner, for work without steps to count."""
    if not sys.stderr.isatty():
        return nullcontext()
    from rich.console import Console

    return Console(stderr=True).status(doing)


def tracked(items: Collection[T], doing: str) -> Iterator[T]:
    """A bar, once the work has proved long."""
    rest, started = iter(items), time.monotonic()
    for done, item in enumerate(rest, 1):
        yield item
        if time.monotonic() - started > _PATIENCE_SECONDS and sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import track

            yield from track(
                rest,
                doing,
                len(items),
                completed=done,
                console=Console(stderr=True),
                transient=True,
            )
