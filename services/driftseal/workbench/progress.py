"""A bar for long work. It shows on a terminal only, and only once the work has proved long."""

import sys
import time
from collections.abc import Collection, Iterator
from typing import TypeVar

T = TypeVar("T")
_PATIENCE_SECONDS = 0.5


def tracked(items: Collection[T], doing: str) -> Iterator[T]:
    rest, started = iter(items), time.monotonic()
    for done, item in enumerate(rest, 1):
        yield item
        if time.monotonic() - started > _PATIENCE_SECONDS and sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import track

            yield from track(rest, doing, len(items), completed=done, console=Console(stderr=True), transient=True)
