"""The object that a model server holds."""

import ctypes
import logging
import os
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from functools import partial
from multiprocessing.util import Finalize
from time import sleep
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import numpy as np
import pyarrow as pa

from driftseal.contracts.columns import Columns
from driftseal.contracts.errors import BadInput
from driftseal.contracts.names import ABSTAINED, FAILED, monitor_name
from driftseal.contracts.settings import Settings
from driftseal.contracts.time import now
from driftseal.infra import broker
from driftseal.policy.file import PolicySource, load_policy
from driftseal.producer import llm
from driftseal.producer.backlog import Backlog
from driftseal.producer.declaration import Declaration
from driftseal.producer.queue import ProducerCounts, Queue
from driftseal.producer.sender import Sender, SendingTerms, Warnings
from driftseal.producer.shutdown import Termination
from driftseal.producer.tables import own_rows
from driftseal.rows import layout
from driftseal.rows.frame import Frame
from driftseal.rows.layout import Layout
from driftseal.rows.times import as_instant

if TYPE_CHECKING:
    from driftseal.producer.following import PolicyFollower

log = logging.getLogger(__name__)

Time = date | np.datetime64 | str | float
T = TypeVar("T")

# Rough costs in memory, for the queue's limit.
_RESPONSE_BYTES = 300
_FEATURE_BYTES = 50
_UNSANITIZED_FEATURE_BYTES = 500
_LOGPROB_BYTES = 40
_POLICY_WAIT_SECONDS = 2


class Producer:
    """Sends one monitor's responses from a background thread.

    Only declared features leave the process. They are those of `policy` (a file or dict), or
    `numeric` and `categorical`. Otherwise they follow the monitor's published policy, and
    responses wait until there is one. `binding` says what produces an LLM's log probabilities,
    where its requests and responses do not.

    Raises `BadInput` for a wrong argument or setting.
    """

    def __init__(
        self,
        monitor: str,
        policy: PolicySource | None = None,
        *,
        numeric: Sequence[str] | None = None,
        categorical: Sequence[str] | None = None,
        model_revision: str | None = None,
        extractor: str | None = None,
        binding: Mapping[str, Any] | None = None,
        buffer_bytes: int = 128 * 2**20,
        settings: Settings | None = None,
        log: broker.Log | None = None,
    ) -> None:
        try:
            self.monitor = monitor_name(monitor)
        except ValueError as error:
            raise BadInput(str(error)) from None
        self._settings = settings or Settings.load()
        self._declaration = _given_declaration(policy, numeric, categorical)
        self._follows_policy = self._declaration is None
        given = {layout.MODEL_REVISION: model_revision, layout.EXTRACTOR: extractor}
        self._route = SendingTerms(
            log=log or broker.connect(self._settings),
            monitor=monitor,
            defaults={name: str(value) for name, value in given.items() if value not in (None, "")},
            keep=self._declaration.layout if self._declaration else Layout(),
        )
        self._binding = llm.declare({"revision": model_revision, **(binding or {})})
        self._warnings = Warnings(monitor)
        self._buffer_bytes = buffer_bytes
        self._follower: PolicyFollower | None = None
        self._reset()
        self._start()
        self._look_for_policy(_POLICY_WAIT_SECONDS)

    def observe(
        self,
        features: Mapping[str, Any] | None = None,
        *,
        label: Any = None,
        score: Any = None,
        probabilities: Any = None,
        abstained: bool = False,
        error: bool = False,
        logprobs: Any = None,
        embedding: Any = None,
        id: Any = None,
        time: Time | None = None,
        trace_id: Any = None,
        model_revision: str | None = None,
    ) -> None:
        """Queues one response, and never raises. One that cannot be used counts as dropped.

        `time` is a datetime, text or an epoch number. By default it is now.
        """
        try:
            if self._sender is None:
                self._start()
            size = _RESPONSE_BYTES
            # Arrays and lists are copied, because servers reuse their buffers.
            if embedding is not None:
                embedding = _copy_numbers(embedding)
                size += embedding.nbytes
            if probabilities is not None:
                probabilities = _copy_numbers(probabilities)
                size += probabilities.nbytes
            if logprobs is not None:
                if not isinstance(logprobs, Mapping):
                    logprobs = llm.bare_cell(logprobs, self._binding_for(model_revision))
                size += _LOGPROB_BYTES * sum(map(len, logprobs["positions"]))
            if error:
                label = FAILED
            elif abstained:
                label = ABSTAINED
            elif type(label) is list:
                label = list(label)
            fields = (
                label,
                score,
                probabilities,
                logprobs,
                embedding,
                id,
                trace_id,
                model_revision,
            )
            event_time = None if time is None else as_instant(time)
            features = {} if features is None else features
            if self._declaration:
                self._queue_response(event_time, features, fields, size, self._declaration)
                return
            event_time = now() if event_time is None else event_time
            later = partial(self._queue_response, event_time, dict(features), fields, size)
            self._put_off(later, 1, size + _UNSANITIZED_FEATURE_BYTES * len(features))
        except Exception as problem:  # monitoring must never take a model server down
            self._drop(problem)

    def observe_llm(
        self,
        response: T,
        request: Any = None,
        *,
        features: Mapping[str, Any] | None = None,
        **more: Any,
    ) -> T:
        """Queues the log probabilities of a provider's response, returns it, and never raises.

        For a stream it returns a stand-in to read instead, and queues when that ends. `request`
        holds the call's arguments, of which only the settings are read. Further keywords are
        those of `observe`, or fields of the binding for this response.
        """
        try:
            self._report_abandoned()
            fields = {name: more.pop(name) for name in _LLM_FIELDS if name in more}
            binding = self._binding_for(fields.get("model_revision")) | llm.declare(more)
            feed = llm.Feed(llm.Reading(binding, request))
            own = None if features is None else dict(features)
            report = partial(self._report_llm, own, fields)

            def report_later(feed: llm.Feed) -> None:
                # The garbage collector calls this, perhaps in a thread that holds the queue's lock.
                self._abandoned.append(partial(report, feed))

            return cast(T, llm.watch(response, feed, report, report_later))
        except Exception as error:
            self._drop(error)
            return response

    def observe_batch(self, table: Any, *, wait: bool = False, **columns: str | None) -> None:
        """Queues a pandas, Polars or Arrow table, or a list of dicts, one response a row.

        Keywords such as `output="prediction"` or `time="ts"` name its columns, over those in the
        policy. With `wait`, a full queue blocks until there is room, even while the broker is down.
        A row whose time cannot be read is dropped. Raises `BadInput` if the table cannot be.
        """
        unknown = columns.keys() - Columns.model_fields.keys()
        if unknown:
            raise BadInput(f"{min(unknown)!r} is none of {', '.join(Columns.model_fields)}")
        frame = Frame.of(table)
        for name in filter(None, columns.values()):
            frame.require(name)
        if self._sender is None:
            self._start()
        if self._declaration:
            self._queue_table(frame, columns, wait, None, self._declaration)
            return
        later = partial(self._queue_table, frame.copy(), columns, False, now())
        self._put_off(later, frame.count, frame.count * _FEATURE_BYTES * len(frame.names))

    def observe_rows(self, rows: pa.Table, *, wait: bool = False) -> None:
        """For Driftseal's own callers, whose rows are normalised to this policy already."""
        if self._sender is None:
            self._start()
        if rows.num_rows:
            self._queue.put_rows(rows, wait)

    @property
    def counts(self) -> ProducerCounts:
        """Responses observed, delivered and dropped by this process."""
        counts = self._queue.counts
        return counts._replace(observed=counts.observed + self._backlog.rows)

    def flush(self, timeout: float | None = 10) -> ProducerCounts:
        """Waits until all that was observed is delivered or dropped, or awaits a policy."""
        self._report_abandoned()
        self._look_for_policy(timeout)
        self._queue.await_sent(timeout)
        return self.counts

    def close(self, timeout: float | None = 10) -> ProducerCounts:
        """Sends what waits, then the last heartbeat. What is not delivered in time is dropped."""
        self._report_abandoned()
        _open_producers.discard(self)
        self._at_exit.cancel()
        if self._follower:
            self._look_for_policy(_POLICY_WAIT_SECONDS)
            self._follower.stop()
            self._follower = None
        self._backlog.drop_old(everything=True)
        self._queue.close()
        if self._sender:
            self._sender.join(timeout)
        self._queue.abandon()
        counts = self.counts
        if counts.dropped:
            problem = f"{counts.dropped} of {counts.observed} responses were dropped"
            log.warning("monitor %s: %s", self.monitor, problem)
        return counts

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _queue_response(
        self,
        time: int | None,
        features: Mapping[str, Any],
        fields: tuple[Any, ...],
        size: int,
        declaration: Declaration,
    ) -> None:
        own = declaration.features.of(features)
        self._queue.put(time, (own, *fields), size + _FEATURE_BYTES * len(own))

    def _queue_table(
        self,
        frame: Frame,
        columns: Mapping[str, str | None],
        wait: bool,
        default_time: int | None,
        declaration: Declaration,
    ) -> None:
        named = declaration.columns.model_copy(update=columns)
        rows = own_rows(frame, declaration.layout, named, self._binding, default_time)
        self.observe_rows(rows, wait=wait)
        if len(rows) < frame.count:
            self._drop(BadInput("it has no readable time"), frame.count - len(rows))

    def _put_off(self, queue_it: Callable[[Declaration], None], rows: int, size: int) -> None:
        """Until the policy has been read. By then the caller cannot be told of an error."""

        def queue_or_drop(declaration: Declaration) -> None:
            try:
                queue_it(declaration)
            except Exception as error:
                self._drop(error, rows)

        self._backlog.add(rows, size, queue_or_drop)

    def _report_llm(
        self, features: dict[str, Any] | None, fields: dict[str, Any], feed: llm.Feed
    ) -> None:
        try:
            cell = feed.finish()
            if feed.is_unknown and not fields.get("error"):
                self._warnings.warn(
                    "a response has a form that is not known, and counts as invalid"
                )
            self.observe(features, logprobs=cell, **fields)
        except Exception as error:
            self._drop(error)

    def _binding_for(self, model_revision: str | None) -> dict[str, str]:
        if model_revision is None:
            return self._binding
        return self._binding | {"revision": str(model_revision)}

    def _report_abandoned(self) -> None:
        with suppress(IndexError):  # another thread took the last
            while self._abandoned:
                self._abandoned.popleft()()

    def _drop(self, error: Exception, rows: int = 1) -> None:
        self._queue.drop(rows, now(), now())
        self._warnings.warn("a response could not be used", error)

    def _look_for_policy(self, timeout: float | None) -> None:
        if self._sender and self._follower and self._declaration is None:
            self._follower.look_now(timeout)

    def _follow(self, declaration: Declaration | None) -> None:
        if declaration is None:
            self._backlog.drop_old()
        elif declaration != self._declaration:
            self._route.keep = declaration.layout
            self._backlog.release(declaration)
            self._declaration = declaration

    def _reset(self) -> None:
        self._queue = Queue(self._buffer_bytes)
        self._backlog = Backlog(self._queue, self._buffer_bytes)
        self._abandoned: deque[Callable[[], None]] = deque()  # reports of streams left unread
        self._starting = threading.Lock()
        self._sender: Sender | None = None

    def _start(self) -> None:
        _termination.watch()
        with self._starting:
            if self._sender:
                return
            if self._follows_policy:
                # Only a producer that reads the store needs the signing libraries.
                from driftseal.producer.following import PolicyFollower

                self._follower = PolicyFollower(
                    self.monitor, self._settings, self._follow, self._follower
                )
            self._sender = Sender(self._route, self._queue)
            # Unlike atexit, this also runs when a multiprocessing child ends.
            self._at_exit = Finalize(None, self.close, exitpriority=0)
            if self._follower:
                self._follower.start()
            self._sender.start()
            _open_producers.add(self)

    def _begin_anew(self) -> None:
        """In a forked child. The parent sends what was queued, and the child takes a new id."""
        # Freeing inherited clients would wait for threads that did not come through the fork.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object((self._sender, self._follower)))
        self._reset()

    def _is_interrupted(self) -> bool:
        """In a signal handler: whether the interrupted code holds a lock that closing needs."""
        for _ in range(20):  # any other thread lets go at once
            if not self._queue.is_locked and not self._backlog.is_locked:
                return False
            sleep(0.001)
        return True


_LLM_FIELDS = (
    "label",
    "score",
    "probabilities",
    "abstained",
    "error",
    "embedding",
    "id",
    "time",
    "trace_id",
    "model_revision",
)


def _given_declaration(
    policy: PolicySource | None, numeric: Sequence[str] | None, categorical: Sequence[str] | None
) -> Declaration | None:
    if policy is not None:
        loaded = load_policy(policy)
        return Declaration(loaded.layout, loaded.columns)
    if numeric is None and categorical is None:
        return None
    return Declaration(Layout(_names(numeric), _names(categorical)), Columns())


def _names(given: Sequence[str] | None) -> tuple[str, ...]:
    if given is None:
        return ()
    return (given,) if isinstance(given, str) else tuple(map(str, given))


def _copy_numbers(values: Any) -> np.ndarray[Any, Any]:
    try:
        return np.array(values, np.float64).reshape(-1)
    except (TypeError, ValueError):
        return np.array([np.nan])


def _close_all() -> bool:
    producers = list(_open_producers)
    if any(producer._is_interrupted() for producer in producers):
        return False
    for producer in producers:
        producer.close()
    return True


def _after_fork() -> None:
    for producer in _open_producers:
        producer._begin_anew()


_open_producers: set[Producer] = set()
_termination = Termination(_close_all)
os.register_at_fork(after_in_child=_after_fork)
