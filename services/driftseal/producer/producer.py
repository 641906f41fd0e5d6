"""The object that a model server holds."""

import ctypes
import logging
import math
import os
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.util import Finalize
from time import monotonic
from typing import Any, Self, TypeVar, cast

import pyarrow as pa

from driftseal import broker
from driftseal.contracts.errors import BadInput
from driftseal.contracts.names import ABSTAINED, FAILED, monitor_name
from driftseal.contracts.policy import Policy
from driftseal.contracts.policy.columns import Columns
from driftseal.contracts.policy.file import PolicySource, load_policy
from driftseal.contracts.settings import Settings
from driftseal.producer import llm
from driftseal.producer.queue import ProducerCounts, Queue
from driftseal.producer.responses import DeclaredFeatures, Time, copy_numbers, copy_rows, instant
from driftseal.producer.sender import Route, Sender
from driftseal.rows import layout
from driftseal.rows.frame import Frame
from driftseal.rows.layout import Layout
from driftseal.rows.normalise import normalise
from driftseal.rows.topk import with_binding

log = logging.getLogger(__name__)

# Rough costs in memory, for the queue's limit.
_RESPONSE_BYTES, _FEATURE_BYTES, _LOGPROB_BYTES = 300, 50, 40
_WARNING_SECONDS = 60

T = TypeVar("T")


class Producer:
    """Sends one monitor's responses from a background thread.

    Only declared features leave the process. They are those of `policy` (a file or dict), or `numeric` and
    `categorical`, or else those of the monitor's newest published policy. `binding` says what produces an LLM's
    log probabilities, where its requests and responses do not.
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
        settings = settings or Settings.load()
        if policy is None and (numeric is not None or categorical is not None):
            keep, self._columns = Layout(_names(numeric), _names(categorical)), Columns()
        else:
            declared = _published_policy(monitor, settings) if policy is None else load_policy(policy)
            keep, self._columns = Layout.of(declared), declared.columns
        given = {layout.MODEL_REVISION: model_revision, layout.EXTRACTOR: extractor}
        defaults = {column: str(value) for column, value in given.items() if value not in (None, "")}
        self._route = Route(log or broker.connect(settings), monitor, keep, defaults)
        self._features = DeclaredFeatures(keep)
        self._binding = llm.declare({"revision": model_revision, **(binding or {})})
        self._abandoned: deque[Callable[[], None]] = deque()  # each reports a stream that was not read to its end
        self._warned_at = -math.inf
        self._buffer_bytes = buffer_bytes
        self._queue, self._starting = Queue(buffer_bytes), threading.Lock()
        self._sender: Sender | None = None
        self._start()
        _open_producers.add(self)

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
        """Queues one response, and never raises. `time` is a datetime, ISO text or epoch number; by default, now."""
        try:
            if self._sender is None:
                self._start()
            own = {} if features is None else self._features.of(features)
            size = _RESPONSE_BYTES + _FEATURE_BYTES * len(own)
            # Copied, because servers reuse their buffers.
            if embedding is not None:
                embedding = copy_numbers(embedding)
                size += embedding.nbytes
            if probabilities is not None:
                probabilities = copy_numbers(probabilities)
                size += probabilities.nbytes
            if logprobs is not None:
                if not isinstance(logprobs, Mapping):
                    logprobs = llm.bare_cell(logprobs, self._declared(model_revision))
                size += _LOGPROB_BYTES * sum(map(len, logprobs["positions"]))
            output = FAILED if error else ABSTAINED if abstained else label
            fields = (own, output, score, probabilities, logprobs, embedding, id, trace_id, model_revision)
            self._queue.put(None if time is None else instant(time), fields, size)
        except Exception as problem:  # monitoring must never take a model server down
            self._drop(problem)

    def observe_llm(
        self,
        response: T,
        request: Any = None,
        *,
        features: Mapping[str, Any] | None = None,
        label: Any = None,
        id: Any = None,
        time: Time | None = None,
        trace_id: Any = None,
        model_revision: str | None = None,
        **binding: Any,
    ) -> T:
        """Queues the log probabilities of a provider's response, returns the response, and never raises.

        For a stream it returns a stand-in to read instead, and queues when that ends. `request` holds the call's
        arguments; only its settings are read. Further keywords are fields of the binding, for this response.
        """
        try:
            self._report_abandoned()
            reading = llm.Reading(self._declared(model_revision) | llm.declare(binding), request)
            fields: dict[str, Any] = {
                "label": label,
                "id": id,
                "time": time,
                "trace_id": trace_id,
                "model_revision": model_revision,
            }
            own = None if features is None else self._features.of(features)
            if not llm.is_stream(response):
                self.observe(own, logprobs=llm.read_whole(response, reading), **fields)
                return response

            def report(feed: llm.Feed) -> None:
                try:
                    self.observe(own, logprobs=feed.finish(), **fields)
                except Exception as error:
                    self._drop(error)

            # The collector may interrupt a thread that holds the queue's lock, so it only leaves a note.
            return cast(T, llm.tap(response, reading, report, lambda f: self._abandoned.append(partial(report, f))))
        except Exception as error:
            self._drop(error)
            return response

    def observe_batch(self, table: Any, *, wait: bool = False, **columns: str | None) -> None:
        """Queues a pandas, Polars or Arrow table, one response a row.

        Keywords such as `output="prediction"` or `time="ts"` name its columns, over those in the policy.
        With `wait`, a full queue blocks until there is room, even while the broker is down.
        """
        if unknown := columns.keys() - Columns.model_fields.keys():
            raise BadInput(f"{min(unknown)!r} is none of {', '.join(Columns.model_fields)}")
        frame = Frame.of(table)
        for name in filter(None, columns.values()):
            frame.require(name)
        rows = normalise(frame, self._route.keep, self._columns.model_copy(update=columns))
        if self._binding and (at := rows.schema.get_field_index(layout.TOPK)) >= 0:
            bound = with_binding(rows[layout.TOPK].combine_chunks(), llm.USUAL_BINDING | self._binding)
            rows = rows.set_column(at, layout.TOPK, bound)
        self.observe_rows(copy_rows(rows), wait=wait)

    def observe_rows(self, rows: pa.Table, *, wait: bool = False) -> None:
        """For Driftseal's own callers, whose rows are normalised to this producer's policy already."""
        if self._sender is None:
            self._start()
        if rows.num_rows:
            self._queue.put_rows(rows, wait)

    @property
    def counts(self) -> ProducerCounts:
        """Responses observed, delivered and dropped by this process."""
        return self._queue.counts

    def flush(self, timeout: float | None = 10) -> ProducerCounts:
        """Waits until all that was observed is delivered or dropped."""
        self._report_abandoned()
        self._queue.await_sent(timeout)
        return self.counts

    def close(self, timeout: float | None = 10) -> ProducerCounts:
        """Sends what waits, then the last heartbeat. What is not delivered in time counts as dropped."""
        self._report_abandoned()
        _open_producers.discard(self)
        self._at_exit.cancel()
        self._queue.close()
        if self._sender:
            self._sender.join(timeout)
        self._queue.abandon()
        if (counts := self.counts).dropped:
            log.warning("monitor %s: %d of %d responses were dropped", self.monitor, counts.dropped, counts.observed)
        return counts

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _declared(self, model_revision: str | None) -> dict[str, str]:
        return self._binding if model_revision is None else self._binding | {"revision": str(model_revision)}

    def _report_abandoned(self) -> None:
        with suppress(IndexError):  # another thread took the last
            while self._abandoned:
                self._abandoned.popleft()()

    def _drop(self, error: Exception) -> None:
        self._queue.put_unusable()
        if monotonic() - self._warned_at >= _WARNING_SECONDS:
            self._warned_at = monotonic()
            # Any other message could quote the response.
            cause = error if isinstance(error, BadInput) else type(error).__name__
            log.warning("monitor %s: a response could not be used: %s", self.monitor, cause)

    def _start(self) -> None:
        with self._starting:
            if self._sender is None:
                self._sender = Sender(self._route, self._queue)
                self._sender.start()
                # Unlike atexit, this also runs when a multiprocessing child ends.
                self._at_exit = Finalize(None, self.close, exitpriority=0)

    def _begin_anew(self) -> None:
        """In a forked child: the parent sends what was queued, and the child takes a new id when it first observes."""
        # Freeing the inherited Kafka client would wait for threads that did not come through the fork.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._sender))
        self._queue, self._starting, self._sender = Queue(self._buffer_bytes), threading.Lock(), None
        self._abandoned.clear()


def _published_policy(monitor: str, settings: Settings) -> Policy:
    from driftseal.evidence import Archive

    return Archive.open(settings).newest_policy(monitor).document.policy


def _names(given: Sequence[str] | None) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(() if given is None else given)


_open_producers: set[Producer] = set()


def _after_fork() -> None:
    for producer in _open_producers:
        producer._begin_anew()


os.register_at_fork(after_in_child=_after_fork)
