"""A producer's queue and background threads, from their start through forks to the exit."""

import atexit
import ctypes
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from driftseal_client.declaration import Declaration
from driftseal_client.rows.values import loaded
from driftseal_client.sending.backlog import Backlog
from driftseal_client.sending.following import PolicyFollower
from driftseal_client.sending.queue import ProducerCounts, Queue
from driftseal_client.sending.sender import Sender
from driftseal_client.sending.shutdown import SigtermHook
from driftseal_client.sending.transport import Transport
from driftseal_client.sending.warnings import log

POLICY_WAIT_SECONDS = 2
CLOSING_SECONDS = 10
_LOCK_ATTEMPTS = 20
_LOCK_PAUSE_SECONDS = 0.001


class SendPipeline:
    """Without a `declaration` it follows the published policy, and fills `backlog` until then.

    With one, it reads that policy only to learn of a stop, or that it is a job.
    """

    sender: Sender | None  # None in a forked child, until it observes
    _starting: threading.Lock

    def __init__(
        self,
        monitor: str,
        transport: Transport,
        declaration: Declaration | None,
        buffer_bytes: int,
    ) -> None:
        self.declaration = declaration
        # The declaration's, held here because `observe` would pay for the property each time.
        self.features = declaration.features if declaration else None
        self._clock = declaration.clock if declaration else None
        self._follows_policy = declaration is None
        self._monitor = monitor
        self._transport = transport
        self._buffer_bytes = buffer_bytes
        self._follower: PolicyFollower | None = None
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
            transport = self._transport
            watches_for_stops = transport.can_read_policy and not transport.reports_stops
            if self._follows_policy or watches_for_stops:
                self._follower = self._new_follower()
            self.sender = Sender(self._monitor, self._transport, self.queue, self.declaration)
            # A multiprocessing child ends without atexit's handlers, but runs these.
            finalize = loaded("multiprocessing.util", "Finalize")
            self._at_exit = finalize and finalize(None, _close_open_pipelines, exitpriority=0)
            if self._follower:
                self._follower.start()
            self.sender.start()
            _open_pipelines.add(self)
        _sigterm.install()

    def look_for_policy(self, timeout: float | None) -> None:
        """While no policy has been read, waits for one more look."""
        _await_looks([self.request_policy()], timeout)

    def request_policy(self) -> threading.Event | None:
        """Asks for a look, and returns its event. None if no policy is awaited."""
        follower = self._follower
        if self.sender and follower and self.declaration is None:
            return follower.request_look()
        return None

    def request_clock(self) -> threading.Event | None:
        """As `request_policy`, for a producer that does not know whether it is a job."""
        if self._clock or not self.sender or self.queue.closed:
            return None
        if self._follower:
            return self._follower.request_look()
        if not self._transport.can_read_policy:
            return None
        self._follower = self._new_follower()
        looked = self._follower.request_look()
        self._follower.start()
        return looked

    def run_deferred(self) -> None:
        with suppress(IndexError):  # another thread took the last
            while self.deferred:
                call = self.deferred.popleft()
                call()

    def flush(self, timeout: float | None, suspend: bool) -> ProducerCounts:
        deadline = _Deadline(timeout)
        self.run_deferred()
        self.look_for_policy(timeout)
        if suspend and self.sender and not self.backlog.rows:
            self.queue.suspend(deadline.seconds_left())
        self.queue.await_sent(deadline.seconds_left())
        return self.counts

    def close(self, timeout: float | None) -> ProducerCounts:
        _close_together([self], timeout)
        return self.counts

    def finish_job(self) -> None:
        """A job's last rows may take longer to send than a server has to stop."""
        if self.queue.is_for_job:
            self.queue.await_drained()

    def fail(self) -> None:
        _fail_together([self])

    def note_failure(self) -> None:
        """A job that fails has not sent its whole run. A server that fails owes no more rows."""
        if self.sender and self.queue.is_for_job:
            self.sender.is_cut_short = True

    def begin_closing(self) -> None:
        """Takes no more responses. The sender goes on with those that are queued."""
        follower = self._follower
        if follower:
            follower.stop()
            self._follower = None
        self.backlog.drop_old(everything=True)
        is_unheard_of = not self.counts.observed and not self.queue.broker.has_ever_answered
        if self.sender and is_unheard_of:  # no window waits for it, so its exit need not either
            self.sender.channel.stop_retrying()
        self.queue.close()

    def finish_closing(self, timeout: float | None) -> None:
        """Waits for the sender. What it has not delivered by then is dropped."""
        if self.sender:
            self.sender.finished.wait(timeout)
            self.sender.channel.stop_retrying()
        self.queue.abandon()
        # Not before the wait, or a SIGTERM or an exit during it would cut the sending short.
        _open_pipelines.discard(self)
        if self._at_exit:
            self._at_exit.cancel()
        counts = self.counts
        if counts.dropped:
            problem = f"{counts.dropped} of {counts.observed} responses were dropped"
            log.warning("monitor %s: %s", self._monitor, problem)

    def reset_after_fork(self) -> None:
        """In a forked child. The parent sends what was queued, and the child takes a new id."""
        # Leaked, since freeing an inherited client waits for threads that a fork leaves behind.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object((self.sender, self._follower)))
        self._follower = None
        self._reset()

    def is_interrupted(self) -> bool:
        """In a signal handler: whether the interrupted code holds a lock that closing needs."""
        for _ in range(_LOCK_ATTEMPTS):  # any other thread lets go at once
            if not self.queue.is_locked and not self.backlog.is_locked:
                return False
            time.sleep(_LOCK_PAUSE_SECONDS)
        return True

    def _reset(self) -> None:
        self.queue = Queue(self._buffer_bytes, self._transport.may_pause)
        self.queue.is_for_job = self._clock == "run"
        self.backlog = Backlog(self.queue, self._buffer_bytes)
        # Calls from the garbage collector, which may run while its thread holds the queue's lock.
        self.deferred: deque[Callable[[], None]] = deque()
        self.sender = None
        self._starting = threading.Lock()

    def _new_follower(self) -> PolicyFollower:
        read = self._transport.open_policy_reader()
        return PolicyFollower(self._monitor, read, self._follow, self._follows_policy)

    def _follow(self, published: Declaration | None) -> None:
        if published is None or self.sender is None:
            self.backlog.drop_old()
            return
        self._clock = published.clock
        self.queue.is_for_job = published.clock == "run"
        self.sender.stopped = published.stopped
        self.sender.needs_times = published.clock == "event"
        if self._follows_policy and published != self.declaration:
            self.sender.declaration = published
            self.backlog.release(published)
            self.features = published.features
            self.declaration = published


class _Deadline:
    """One timeout that several waits share. None is no limit."""

    def __init__(self, seconds: float | None) -> None:
        self._end = None
        if seconds is not None and seconds < threading.TIMEOUT_MAX:  # a lock refuses a longer wait
            self._end = time.monotonic() + seconds

    def seconds_left(self) -> float | None:
        if self._end is None:
            return None
        return max(0.0, self._end - time.monotonic())


def _await_looks(looks: list[threading.Event | None], timeout: float | None) -> None:
    deadline = _Deadline(timeout)
    for looked in filter(None, looks):
        looked.wait(deadline.seconds_left())


def _fail_together(pipelines: list[SendPipeline]) -> None:
    _await_looks([pipeline.request_clock() for pipeline in pipelines], POLICY_WAIT_SECONDS)
    for pipeline in pipelines:
        pipeline.note_failure()


def _close_together(pipelines: list[SendPipeline], timeout: float | None) -> None:
    """All drain at once, so that many producers take no longer to close than one."""
    for pipeline in pipelines:
        pipeline.run_deferred()
    _await_looks([pipeline.request_policy() for pipeline in pipelines], POLICY_WAIT_SECONDS)
    deadline = _Deadline(timeout)
    for pipeline in pipelines:
        pipeline.begin_closing()
    for pipeline in pipelines:
        pipeline.finish_closing(deadline.seconds_left())


def _close_open_pipelines() -> None:
    # A forked child has nothing to close of a producer that it never used.
    used = [pipeline for pipeline in list(_open_pipelines) if pipeline.sender or pipeline.deferred]
    _close_together(used, CLOSING_SECONDS)


def _close_on_sigterm() -> bool:
    if any(pipeline.is_interrupted() for pipeline in list(_open_pipelines)):
        return False
    _fail_together(list(_open_pipelines))
    _close_open_pipelines()
    return True


def _any_is_sending() -> bool:
    return any(pipeline.sender for pipeline in list(_open_pipelines))


def _after_fork() -> None:
    for pipeline in _open_pipelines:
        pipeline.reset_after_fork()
    _sigterm.uninstall()  # a child has nothing to close until it observes


_open_pipelines: set[SendPipeline] = set()
_sigterm = SigtermHook(_close_on_sigterm, _any_is_sending)
atexit.register(_close_open_pipelines)
if hasattr(os, "register_at_fork"):  # Windows has no forks
    os.register_at_fork(after_in_child=_after_fork)
