"""Keeps services running. One that fails is built anew from what is durable, as after a crash."""

import logging
import signal
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Protocol, Self, runtime_checkable

from driftseal.contracts.errors import BadInput, DriftsealError
from driftseal.contracts.settings import Settings

log = logging.getLogger(__name__)

_FIRST_BACKOFF_SECONDS = 0.5
_LONGEST_BACKOFF_SECONDS = 15.0
_RECOVERED_AFTER_SECONDS = 30.0  # a run this long resets the backoff
_STUCK_SECONDS = 900


class Service(Protocol):
    def turn(self) -> None:
        """A short piece of work, or a short wait for some."""

    def finish(self) -> None:
        """Called before a planned stop."""

    def close(self) -> None:
        """Called after any stop, planned or not."""


@runtime_checkable
class Threaded(Protocol):
    """A service whose work goes on between its turns."""

    def seen_at(self) -> float:
        """When all of its threads were last seen to work, by `time.monotonic`."""


Builder = Callable[[Settings], Service]


@dataclass
class Liveness:
    """What probes and metrics see of a service."""

    ready: bool = False  # its last turn ended well
    failures: int = 0
    seen_at: float = field(default_factory=time.monotonic)

    @property
    def stuck(self) -> bool:
        """A service that keeps failing is not stuck: restarting the process would not help it."""
        return time.monotonic() - self.seen_at > _STUCK_SECONDS


class Supervisor:
    """Runs each service in a thread, for the length of a `with` block.

    A `BadInput` from one service stops them all, and is raised at the end of the block.
    """

    def __init__(self, settings: Settings, builders: Iterable[Builder]) -> None:
        self._settings = settings
        self._stop = threading.Event()
        self._fatal: BadInput | None = None
        self._threads = [self._thread_for(build) for build in builders]
        self.liveness = {thread.name: Liveness() for thread in self._threads}

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()
        if self._fatal:
            raise self._fatal

    @property
    def running(self) -> bool:
        return not self._stop.is_set()

    def stop_on_signal(self) -> None:
        """On SIGINT or SIGTERM. A second one ends the process at once, which loses nothing."""

        def stop(number: int, _: object) -> None:
            signal.signal(number, signal.SIG_DFL)
            self._stop.set()

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)

    def wait(self) -> None:
        """Until the services are told to stop."""
        while self.running:
            time.sleep(0.1)

    def _thread_for(self, build: Builder) -> threading.Thread:
        return threading.Thread(
            target=self._keep_running, args=[build], name=build.__name__, daemon=True
        )

    def _keep_running(self, build: Builder) -> None:
        liveness = self.liveness[build.__name__]
        backoff = _FIRST_BACKOFF_SECONDS
        while self.running:
            started_at = time.monotonic()
            liveness.seen_at = started_at
            try:
                self._run(build(self._settings), liveness)
            except BadInput as error:  # a wrong setting does not mend itself
                self._fatal = error
                self._stop.set()
            except Exception as error:
                liveness.failures += 1
                backoff = _next_backoff(backoff, time.monotonic() - started_at)
                is_unexpected = not isinstance(error, DriftsealError)
                log.error("%s; trying again in %.0f s", error, backoff, exc_info=is_unexpected)
                self._stop.wait(backoff)

    def _run(self, service: Service, liveness: Liveness) -> None:
        seen_at = service.seen_at if isinstance(service, Threaded) else time.monotonic
        try:
            log.info("started")
            while self.running:
                service.turn()
                liveness.ready = True
                liveness.seen_at = seen_at()
            service.finish()
        finally:
            liveness.ready = False
            service.close()


def _next_backoff(backoff: float, seconds_run: float) -> float:
    if seconds_run > _RECOVERED_AFTER_SECONDS:
        return _FIRST_BACKOFF_SECONDS
    return min(2 * backoff, _LONGEST_BACKOFF_SECONDS)
