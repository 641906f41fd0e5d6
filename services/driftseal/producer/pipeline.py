"""A producer's queue and background threads, from their start through forks to the exit."""

import ctypes
import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.util import Finalize
from typing import TYPE_CHECKING

from driftseal.contracts.settings import Settings
from driftseal.producer.backlog import Backlog
from driftseal.producer.declaration import Declaration
from driftseal.producer.queue import ProducerCounts, Queue
from driftseal.producer.sender import Sender, SendingTerms
from driftseal.producer.shutdown import SigtermHook

if TYPE_CHECKING:
    from driftseal.producer.following import PolicyFollower

log = logging.getLogger(__name__)

POLICY_WAIT_SECONDS = 2
CLOSING_SECONDS = 10
_LOCK_ATTEMPTS = 20
_LOCK_PAUSE_SECONDS = 0.001


class SendPipeline:
    """Without a `declaration` it follows the published policy, and fills `backlog` until then."""

    sender: Sender | None  # None in a forked child, until it observes
    _starting: threading.Lock

    def __init__(
        self,
        terms: SendingTerms,
        declaration: Declaration | None,
        settings: Settings,
        buffer_bytes: int,
    ) -> None:
        self.declaration = declaration
        self._follows_policy = declaration is None
        self._terms = terms
        self._settings = settings
        self._buffer_bytes = buffer_bytes
        self._follower: PolicyFollower | None = None
        if declaration:
            terms.adopt(declaration)
        self._reset()

    @property
    def counts(self) -> ProducerCounts:
        counts = self.queue.counts
        return counts._replace(observed=counts.observed + self.backlog.rows)

    def start(self) -> None:
        """Starts the threads, unless this process has them already."""
        with self._starting:
            if self.sender:
                return
            if self._follows_policy:
                self._follower = self._new_follower()
            self.sender = Sender(self._terms, self.queue)
            # Unlike atexit, this also runs when a multiprocessing child ends.
            self._at_exit = Finalize(None, self.close, [CLOSING_SECONDS], exitpriority=0)
            if self._follower:
                self._follower.start()
            self.sender.start()
            _open_pipelines.add(self)
        _sigterm.install()

    def look_for_policy(self, timeout: float | None) -> None:
        """While no policy has been read, waits for one more look at the store."""
        if self.sender and self._follower and self.declaration is None:
            self._follower.look_now(timeout)

    def run_deferred(self) -> None:
        with suppress(IndexError):  # another thread took the last
            while self.deferred:
                call = self.deferred.popleft()
                call()

    def flush(self, timeout: float | None) -> ProducerCounts:
        self.run_deferred()
        self.look_for_policy(timeout)
        self.queue.await_sent(timeout)
        return self.counts

    def close(self, timeout: float | None) -> ProducerCounts:
        self.run_deferred()
        _open_pipelines.discard(self)
        self._at_exit.cancel()
        if self._follower:
            self.look_for_policy(POLICY_WAIT_SECONDS)
            self._follower.stop()
            self._follower = None
        self.backlog.drop_old(everything=True)
        self.queue.close()
        if self.sender:
            self.sender.join(timeout)
        self.queue.abandon()
        counts = self.counts
        if counts.dropped:
            problem = f"{counts.dropped} of {counts.observed} responses were dropped"
            log.warning("monitor %s: %s", self._terms.monitor, problem)
        return counts

    def reset_after_fork(self) -> None:
        """In a forked child. The parent sends what was queued, and the child takes a new id."""
        # Leaked, since freeing an inherited client waits for threads that a fork leaves behind.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object((self.sender, self._follower)))
        self._reset()

    def is_interrupted(self) -> bool:
        """In a signal handler: whether the interrupted code holds a lock that closing needs."""
        for _ in range(_LOCK_ATTEMPTS):  # any other thread lets go at once
            if not self.queue.is_locked and not self.backlog.is_locked:
                return False
            time.sleep(_LOCK_PAUSE_SECONDS)
        return True

    def _reset(self) -> None:
        self.queue = Queue(self._buffer_bytes)
        self.backlog = Backlog(self.queue, self._buffer_bytes)
        # Calls from the garbage collector, which may run while its thread holds the queue's lock.
        self.deferred: deque[Callable[[], None]] = deque()
        self.sender = None
        self._starting = threading.Lock()

    def _new_follower(self) -> "PolicyFollower":
        # Only a producer that reads the store needs the signing libraries, which load slowly.
        from driftseal.producer.following import PolicyFollower  # noqa: PLC0415

        return PolicyFollower(self._terms.monitor, self._settings, self._follow, self._follower)

    def _follow(self, declaration: Declaration | None) -> None:
        if declaration is None:
            self.backlog.drop_old()
        elif declaration != self.declaration:
            self._terms.adopt(declaration)
            self.backlog.release(declaration)
            self.declaration = declaration


def _close_all() -> bool:
    pipelines = list(_open_pipelines)
    if any(pipeline.is_interrupted() for pipeline in pipelines):
        return False
    for pipeline in pipelines:
        pipeline.close(CLOSING_SECONDS)
    return True


def _any_is_sending() -> bool:
    return any(pipeline.sender for pipeline in list(_open_pipelines))


def _after_fork() -> None:
    for pipeline in _open_pipelines:
        pipeline.reset_after_fork()
    _sigterm.uninstall()  # a child has nothing to close until it observes


_open_pipelines: set[SendPipeline] = set()
_sigterm = SigtermHook(_close_all, _any_is_sending)
os.register_at_fork(after_in_child=_after_fork)
