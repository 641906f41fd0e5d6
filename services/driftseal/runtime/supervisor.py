"""Keeps services running. After any failure one is built anew from what is durable, as after a crash."""

import logging
import signal
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Protocol, Self

from driftseal.contracts.errors import BadInput, DriftsealError
from driftseal.contracts.settings import Settings

log = logging.getLogger(__name__)

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.5, 15.0
_STUCK_SECONDS = 900


class Service(Protocol):
    def turn(self) -> None:
        """A short piece of work, or a short wait for some."""

    def finish(self) -> None:
        """Before a planned stop."""

    def close(self) -> None: ...


@dataclass
class Pulse:
    """What can be seen of a service from outside."""

    ready: bool = False  # its last turn ended well
    failures: int = 0
    seen_at: float = field(default_factory=time.monotonic)

    @property
    def stuck(self) -> bool:
        """A service that keeps failing is not stuck: a restart of the process would not help it."""
        return time.monotonic() - self.seen_at > _STUCK_SECONDS


class Supervisor:
    def __init__(
        self, settings: Settings, builders: Iterable[Callable[[Settings], Service]]
    ) -> None:
        self._settings = settings
        self._stop = threading.Event()
        self._fatal: BadInput | None = None
        self._threads = [
            threading.Thread(
                target=self._keep_running, args=[build], name=build.__name__, daemon=True
            )
            for build in builders
        ]
        self.pulses = {thread.name: Pulse() for thread in self._threads}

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

    def wait_for_signal(self) -> None:
        self.stop_on_signal()
        self.wait()

    def stop_on_signal(self) -> None:
        """SIGINT or SIGTERM. A second one ends the process at once, which loses nothing."""

        def stop(number: int, _: object) -> None:
            signal.signal(number, signal.SIG_DFL)
            self._stop.set()

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)

    def wait(self) -> None:
        while self.running:
            time.sleep(0.1)

    def _keep_running(self, build: Callable[[Settings], Service]) -> None:
        pause, pulse = _FIRST_PAUSE_SECONDS, self.pulses[build.__name__]
        while self.running:
            started = pulse.seen_at = time.monotonic()
            try:
                self._run(build(self._settings), pulse)
            except BadInput as error:  # a wrong setting does not mend itself
                self._fatal = error
                self._stop.set()
            except Exception as error:
                pulse.failures += 1
                lasted = time.monotonic() - started > 2 * _LONGEST_PAUSE_SECONDS
                pause = _FIRST_PAUSE_SECONDS if lasted else min(2 * pause, _LONGEST_PAUSE_SECONDS)
                log.error(
                    "%s; trying again in %.0f s",
                    error,
                    pause,
                    exc_info=not isinstance(error, DriftsealError),
                )
                self._stop.wait(pause)

    def _run(self, service: Service, pulse: Pulse) -> None:
        try:
            log.info("started")
            while self.running:
                service.turn()
                pulse.ready, pulse.seen_at = True, time.monotonic()
            service.finish()
        finally:
            pulse.ready = False
            service.close()
