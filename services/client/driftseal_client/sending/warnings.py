"""Warnings in the host's log."""

import logging
import math
import time

from driftseal_client.errors import DriftsealError

log = logging.getLogger("driftseal.producer")

_WARNING_SECONDS = 60


class ThrottledLog:
    """Logs at most one warning a minute. None may quote a response."""

    def __init__(self, monitor: str) -> None:
        self._monitor = monitor
        self._last = -math.inf

    def warn(self, problem: str, error: Exception | None = None) -> None:
        if time.monotonic() - self._last < _WARNING_SECONDS:
            return
        self._last = time.monotonic()
        if isinstance(error, DriftsealError):
            problem += f": {error}"
        elif error:  # its message might hold a value
            problem += f": {type(error).__name__}"
        log.warning("monitor %s: %s", self._monitor, problem)
