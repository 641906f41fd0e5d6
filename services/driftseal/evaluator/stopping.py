"""Cuts work short, so that a large window does not delay a restart."""

from threading import Event

from driftseal.contracts.errors import Unavailable


def require_running(stop: Event) -> None:
    if stop.is_set():
        raise Unavailable("the evaluator is stopping")
