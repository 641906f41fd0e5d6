"""The thread that keeps a producer's declaration in step with the published policy."""

import threading
from collections.abc import Callable

from driftseal_client import limits
from driftseal_client.clock import SECOND
from driftseal_client.declaration import Declaration
from driftseal_client.errors import DriftsealError
from driftseal_client.sending.warnings import ThrottledLog, log

_FOLLOW_SECONDS = limits.POLICY_NOTICE / SECOND / 3
_SEARCH_SECONDS = 1  # until there is a policy


class PolicyFollower(threading.Thread):
    """Reads the published policy again and again, until it is stopped."""

    def __init__(
        self,
        monitor: str,
        read: Callable[[], Declaration],
        on_look: Callable[[Declaration | None], None],
        is_needed: bool,
    ) -> None:
        """`on_look` gets the declaration after each look, or None if that failed.

        A producer that has its own features can do without, so then a failure is no problem.
        """
        super().__init__(name=f"driftseal policy {monitor}", daemon=True)
        self._monitor = monitor
        self._read = read
        self._on_look = on_look
        self._is_needed = is_needed
        self._has_found = False
        self._has_warned = False
        self._warnings = ThrottledLog(monitor)
        self._stopped = False
        self._wake = threading.Event()
        self._looked = threading.Event()

    def run(self) -> None:
        while not self._stopped:
            self._wake.clear()
            looked = self._looked
            self._on_look(self._look())
            looked.set()
            is_awaited = self._is_needed and not self._has_found
            self._wake.wait(_SEARCH_SECONDS if is_awaited else _FOLLOW_SECONDS)

    def request_look(self) -> threading.Event:
        """Returns an event that is set when it has looked once more."""
        looked = threading.Event()
        self._looked = looked
        self._wake.set()
        return looked

    def stop(self) -> None:
        self._stopped = True
        self._wake.set()

    def _look(self) -> Declaration | None:
        try:
            declaration = self._read()
        except Exception as error:  # the model server goes on, whatever has failed
            if self._has_found:
                self._warnings.warn("cannot look for a newer policy", error)
            elif self._is_needed and not self._has_warned:
                self._has_warned = True
                cause = error if isinstance(error, DriftsealError) else repr(error)
                log.warning("monitor %s: waiting to read its policy: %s", self._monitor, cause)
            return None
        self._has_found = True
        return declaration
