"""Every error that Driftseal raises on purpose."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager


class DriftsealError(Exception):
    """The message names the cause, and is fit to show to a user."""


class BadInput(DriftsealError, ValueError):
    """A file, table, setting or argument cannot be used."""


class BadPolicy(BadInput):
    """A policy has a wrong or missing key."""


class BadEvidence(DriftsealError):
    """A signed object is absent, or its signature, role or digest does not hold."""


class Unavailable(DriftsealError):
    """The log, store or database did not answer. The same call may work later."""


@contextmanager
def needing_room(place: str) -> Iterator[None]:
    """A full disk says nothing about the work that met it."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise Unavailable(f"{place}: {error}") from error
