"""The object that a model server holds."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from functools import partial
from typing import Any, Self, TypeVar, cast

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
from driftseal.producer.declaration import Declaration
from driftseal.producer.pipeline import CLOSING_SECONDS, POLICY_WAIT_SECONDS, SendPipeline
from driftseal.producer.queue import ProducerCounts
from driftseal.producer.sender import SendingTerms, ThrottledLog
from driftseal.producer.tables import copy_rows
from driftseal.rows import layout
from driftseal.rows.frame import Frame
from driftseal.rows.layout import Layout
from driftseal.rows.probabilities import class_probabilities
from driftseal.rows.times import as_instant

Time = date | np.datetime64 | str | float
T = TypeVar("T")

# Rough costs in memory, for the queue's limit.
_RESPONSE_BYTES = 300
_FEATURE_BYTES = 50
_UNSANITIZED_FEATURE_BYTES = 500
_LOGPROB_BYTES = 40

# The keywords that `observe_llm` passes on to `observe`.
_OBSERVE_KEYWORDS = (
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
        settings = settings or Settings.load()
        declaration = _given_declaration(policy, numeric, categorical)
        given = {layout.MODEL_REVISION: model_revision, layout.EXTRACTOR: extractor}
        defaults = {name: str(value) for name, value in given.items() if value not in (None, "")}
        terms = SendingTerms(log or broker.connect(settings), monitor, defaults)
        self._binding = llm.declare({"revision": model_revision, **(binding or {})})
        self._warnings = ThrottledLog(monitor)
        self._pipeline = SendPipeline(terms, declaration, settings, buffer_bytes)
        self._pipeline.start()
        self._pipeline.look_for_policy(POLICY_WAIT_SECONDS)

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
        event_time = None
        try:
            pipeline = self._pipeline
            if pipeline.sender is None:
                pipeline.start()
            if time is not None:
                event_time = as_instant(time)
            size = _RESPONSE_BYTES
            # Arrays and lists are copied, because servers reuse their buffers.
            if embedding is not None:
                embedding = _copy_numbers(embedding)
                size += embedding.nbytes
            if probabilities is not None:
                probabilities = _copy_numbers(class_probabilities(probabilities))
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
            # In the order of `rows.responses.FIELDS`.
            fields = label, score, probabilities, logprobs, embedding, id, trace_id, model_revision
            if features is None:
                features = {}
            declaration = pipeline.declaration
            if declaration:
                self._queue_response(event_time, features, fields, size, declaration)
                return
            if event_time is None:
                event_time = now()
            queue_it = partial(self._queue_response, event_time, dict(features), fields, size)
            size += _UNSANITIZED_FEATURE_BYTES * len(features)
            self._hold_for_policy(queue_it, 1, size, event_time)
        except Exception as problem:  # monitoring must never take a model server down
            self._drop(problem, 1, event_time)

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
        fields = {name: more.pop(name) for name in _OBSERVE_KEYWORDS if name in more}
        try:
            self._pipeline.run_deferred()
            binding = self._binding_for(fields.get("model_revision")) | llm.declare(more)
            parser = llm.ResponseParser(binding, request)
            own_features = None if features is None else dict(features)
            report = partial(self._report_llm, own_features, fields)

            def report_later(parser: llm.ResponseParser) -> None:
                self._pipeline.deferred.append(partial(report, parser))

            return cast(T, llm.watch(response, parser, report, report_later))
        except Exception as error:
            self._drop(error, 1, _readable_time(fields))
            return response

    def observe_batch(self, table: Any, *, wait: bool = False, **columns: str | None) -> None:
        """Queues a pandas, Polars or Arrow table, or a list of dicts, one response a row.

        Keywords such as `output="prediction"` or `time="ts"` name its columns, over those in the
        policy. With `wait`, a full queue blocks until there is room, even while the broker is down.
        A row whose time cannot be read is dropped. Raises `BadInput` if the table cannot be read.
        """
        unknown = columns.keys() - Columns.model_fields.keys()
        if unknown:
            raise BadInput(f"{min(unknown)!r} is none of {', '.join(Columns.model_fields)}")
        frame = Frame.of(table)
        for name in filter(None, columns.values()):
            frame.require(name)
        if self._pipeline.sender is None:
            self._pipeline.start()
        declaration = self._pipeline.declaration
        if declaration:
            self._queue_table(frame, columns, declaration, wait=wait)
            return
        queue_it = partial(self._queue_table, frame.copy(), columns, default_time=now())
        size = frame.count * len(frame.names) * _FEATURE_BYTES
        self._hold_for_policy(queue_it, frame.count, size, None)

    def observe_rows(self, rows: pa.Table, *, wait: bool = False) -> None:
        """For Driftseal's own callers, whose rows are normalised to this policy already."""
        if self._pipeline.sender is None:
            self._pipeline.start()
        if rows.num_rows:
            self._pipeline.queue.put_rows(rows, wait)

    @property
    def counts(self) -> ProducerCounts:
        """Responses observed, delivered and dropped by this process."""
        return self._pipeline.counts

    def flush(self, timeout: float | None = 10) -> ProducerCounts:
        """Waits until all that was observed is delivered or dropped, or awaits a policy."""
        return self._pipeline.flush(timeout)

    def close(self, timeout: float | None = CLOSING_SECONDS) -> ProducerCounts:
        """Sends what waits, then the last heartbeat. What is not delivered in time is dropped."""
        return self._pipeline.close(timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _queue_response(
        self,
        event_time: int | None,
        features: Mapping[str, Any],
        fields: tuple[Any, ...],
        size: int,
        declaration: Declaration,
    ) -> None:
        declared = declaration.features.of(features)
        size += _FEATURE_BYTES * len(declared)
        self._pipeline.queue.put(event_time, (declared, *fields), size)

    def _queue_table(
        self,
        frame: Frame,
        given_columns: Mapping[str, str | None],
        declaration: Declaration,
        *,
        wait: bool = False,
        default_time: int | None = None,
    ) -> None:
        columns = declaration.columns.model_copy(update=given_columns)
        rows = copy_rows(frame, declaration.layout, columns, self._binding, default_time)
        untimed = frame.count - len(rows)
        if untimed:
            # The loss goes first, so that none of the table's windows closes as complete.
            self._drop_untimed(untimed, rows)
        self.observe_rows(rows, wait=wait)

    def _drop_untimed(self, count: int, timed_rows: pa.Table) -> None:
        """Rows without a readable time may belong anywhere in the span of the others."""
        self._warnings.warn("a response could not be used: it has no readable time")
        if len(timed_rows):
            times = layout.event_times(timed_rows)
            self._pipeline.queue.drop(count, int(times.min()), int(times.max()))
        else:
            self._pipeline.queue.drop_undated(count, now())

    def _hold_for_policy(
        self,
        queue_it: Callable[[Declaration], None],
        rows: int,
        size: int,
        event_time: int | None,
    ) -> None:
        """By the time the policy has been read, the caller cannot be told of an error."""

        def queue_or_drop(declaration: Declaration) -> None:
            try:
                queue_it(declaration)
            except Exception as error:
                self._drop(error, rows, event_time)

        self._pipeline.backlog.add(rows, size, event_time, queue_or_drop)

    def _report_llm(
        self, features: dict[str, Any] | None, fields: dict[str, Any], parser: llm.ResponseParser
    ) -> None:
        try:
            cell = parser.finish()
            if parser.is_unknown and not fields.get("error"):
                problem = "a response has a form that is not known, and counts as invalid"
                self._warnings.warn(problem)
            self.observe(features, logprobs=cell, **fields)
        except Exception as error:
            self._drop(error, 1, _readable_time(fields))

    def _binding_for(self, model_revision: str | None) -> dict[str, str]:
        if model_revision is None:
            return self._binding
        return self._binding | {"revision": str(model_revision)}

    def _drop(self, error: Exception, rows: int, event_time: int | None) -> None:
        if event_time is None:
            self._pipeline.queue.drop_undated(rows, now())
        else:
            self._pipeline.queue.drop(rows, event_time, event_time)
        self._warnings.warn("a response could not be used", error)


def _given_declaration(
    policy: PolicySource | None, numeric: Sequence[str] | None, categorical: Sequence[str] | None
) -> Declaration | None:
    if policy is not None:
        loaded = load_policy(policy)
        return Declaration(loaded.layout, loaded.columns, loaded.window)
    if numeric is None and categorical is None:
        return None
    return Declaration(Layout(_names(numeric), _names(categorical)), Columns())


def _names(given: Sequence[str] | None) -> tuple[str, ...]:
    if given is None:
        return ()
    if isinstance(given, str):
        return (given,)
    return tuple(map(str, given))


def _copy_numbers(values: Any) -> np.ndarray[Any, Any]:
    """Anything but numbers becomes NaN, which the checks count as invalid."""
    try:
        return np.array(values, np.float64).reshape(-1)
    except (TypeError, ValueError):
        return np.array([np.nan])


def _readable_time(fields: Mapping[str, Any]) -> int | None:
    with suppress(Exception):  # the caller is handling an error already, and must not raise
        return as_instant(fields.get("time"))
    return None
