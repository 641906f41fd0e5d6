"""Signs of life during long work, on a terminal only."""

import sys
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

T = TypeVar("T")


def working(doing: str) -> AbstractContextManager[object]:
    """A spinner, for work without steps to count."""
    if not sys.stderr.isatty():
        return nullcontext()
    from rich.console import Console  # noqa: PLC0415 (slow to load, and a library never needs it)

    return Console(stderr=True).status(doing)


def tracked(items: Collection[T], doing: str) -> Iterable[T]:
    """The items, with a bar that is erased at the end."""
    if not sys.stderr.isatty():
        return items
    from rich.console import Console  # noqa: PLC0415 (as above)
    from rich.progress import track  # noqa: PLC0415

    return track(items, doing, console=Console(stderr=True), transient=True)
