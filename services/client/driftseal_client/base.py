"""What a model server calls, whichever way its responses travel."""

import math
from array import array
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from time import time_ns
from typing import Any, TypeVar, cast

from driftseal_client import llm
from driftseal_client.clock import now
from driftseal_client.declaration import Declaration
from driftseal_client.errors import BadInput
from driftseal_client.names import monitor_name, output_of
from driftseal_client.rows.probabilities import class_probabilities
from driftseal_client.rows.responses import Response, with_extractor
from driftseal_client.rows.times import as_instant
from driftseal_client.rows.values import is_sequence, loaded
from driftseal_client.sending.pipeline import CLOSING_SECONDS, SendPipeline
from driftseal_client.sending.queue import ProducerCounts
from driftseal_client.sending.sizes import SAMPLING_INTERVAL, oversize
from driftseal_client.sending.transport import Transport
from driftseal_client.sending.warnings import ThrottledLog

T = TypeVar("T")
Self = TypeVar("Self", bound="BaseProducer")

BUFFER_BYTES = 128 * 2**20

# Rough costs in memory, for the queue's limit.
_RESPONSE_BYTES = 300
FEATURE_BYTES = 50
_HELD_CALL_BYTES = 600
_NUMBER_BYTES = 8
_LOGPROB_BYTES = 40
_LARGE_BYTES = 1_000

# The keywords that `observe_llm` passes on to `observe`.
_OBSERVE_KEYWORDS = (
    "label",
    "score",
    "probabilities",
    "abstained",
    "error",
    "embedding",
    "embeddings",
    "id",
    "time",
    "trace_id",
    "model_revision",
)


class BaseProducer:
    """Sends one monitor's responses from a background thread."""

    _read_time: Callable[[Any], int] = staticmethod(as_instant)

    def __init__(
        self,
        monitor: str,
        transport: Transport,
        declaration: Declaration | None,
        model_revision: str | None,
        binding: Mapping[str, Any] | None,
        buffer_bytes: int,
    ) -> None:
        """Without a `declaration` it follows the monitor's published policy."""
        try:
            self.monitor = monitor_name(monitor)
        except ValueError as error:
            raise BadInput(str(error)) from None
        self._binding = llm.declare({"revision": model_revision, **(binding or {})})
        self._warnings = ThrottledLog(monitor)
        self._until_measured = 0  # responses
        self._has_large_values = False
        self._pipeline = SendPipeline(monitor, transport, declaration, buffer_bytes)
        self._pipeline.start()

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
        embeddings: Mapping[str, Any] | None = None,
        id: Any = None,
        time: Any = None,
        trace_id: Any = None,
        model_revision: str | None = None,
    ) -> None:
        """Queues one response, and never raises. One that cannot be used counts as dropped.

        `time` is a datetime, text or an epoch number. By default it is now.
        """
        given_time = None
        try:
            pipeline = self._pipeline
            if pipeline.sender is None:
                pipeline.start()
            if time is None:
                event_time = time_ns() // 1_000
                pipeline.queue.has_default_times = True
            else:
                given_time = self._read_time(time)
                event_time = given_time
                pipeline.queue.has_given_times = True
            size = _RESPONSE_BYTES
            # Arrays and lists are copied, because servers reuse their buffers.
            if embedding is not None:
                embedding = _copy_numbers(embedding)
                size += _NUMBER_BYTES * len(embedding)
            if embeddings is not None:
                embeddings = _copy_embeddings(embeddings)
                size += _NUMBER_BYTES * sum(len(cell["vector"]) for cell in embeddings.values())
            if probabilities is not None:
                probabilities = _copy_numbers(class_probabilities(probabilities))
                size += _NUMBER_BYTES * len(probabilities)
            if logprobs is not None:
                logprobs = llm.as_cell(logprobs, self._binding_for(model_revision))
                size += _LOGPROB_BYTES * sum(map(len, logprobs["positions"]))
            if error or abstained:
                label = output_of(label, abstained, error)
            elif type(label) is list:
                label = list(label)
            declared = pipeline.features
            if features is None:
                features = {}
            own = declared.of(features) if declared else dict(features)
            # After the features, in the order of `rows.responses.FIELDS`.
            response = (
                event_time,
                own,
                label,
                score,
                probabilities,
                logprobs,
                embedding,
                embeddings,
                id,
                trace_id,
                model_revision,
            )
            size += FEATURE_BYTES * len(own)
            if declared:
                # Measuring is slow, so it only samples until it has found a large value.
                self._until_measured -= 1
                if self._until_measured <= 0:
                    size += self._measure(*own.values(), label, score, id, trace_id, model_revision)
                pipeline.queue.put(response, size)
            else:
                self._hold_response(response, size)
        except Exception as problem:  # monitoring must never take a model server down
            self._drop(problem, 1, given_time)

    def observe_llm(
        self,
        response: T,
        request: Any = None,
        *,
        features: Mapping[str, Any] | None = None,
        **more: Any,
    ) -> T:
        """Queues what a provider's response shows of the model's behaviour, and returns it.

        It never raises. `response` may also be the exception that the call raised.
        For a stream it returns a stand-in to read instead, and queues when that ends. `request`
        holds the call's arguments, of which only the settings are read. Further keywords are
        those of `observe`, `started` (`time.time()` before the call), or fields of the binding.
        """
        fields = {name: more.pop(name) for name in _OBSERVE_KEYWORDS if name in more}
        started = more.pop("started", None)
        try:
            self._pipeline.run_deferred()
            binding = self._binding_for(fields.get("model_revision")) | llm.declare(more)
            parser = llm.ResponseParser(binding, request, started)
            own_features = None if features is None else dict(features)
            report = partial(self._report_llm, own_features, fields)

            def report_later(parser: llm.ResponseParser) -> None:
                self._pipeline.deferred.append(partial(report, parser))

            return cast(T, llm.watch(response, parser, report, report_later))
        except Exception as error:
            self._drop(error, 1, self._readable_time(fields))
            return response

    @property
    def counts(self) -> ProducerCounts:
        """Responses observed, delivered and dropped by this process."""
        return self._pipeline.counts

    def flush(self, timeout: float | None = 10) -> ProducerCounts:
        """Waits until all that was observed is delivered or dropped, or awaits a policy."""
        return self._pipeline.flush(timeout, suspend=False)

    def suspend(self, timeout: float | None = 10) -> ProducerCounts:
        """Flushes, and tells the windows not to wait for this producer until it observes again.

        Call it before the process may be frozen, as at the end of a serverless call.
        """
        return self._pipeline.flush(timeout, suspend=True)

    def close(self, timeout: float | None = CLOSING_SECONDS) -> ProducerCounts:
        """Sends what waits, then the last heartbeat. What is not delivered in time is dropped."""
        return self._pipeline.close(timeout)

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        is_clean_exit = isinstance(error, SystemExit) and not error.code
        if error is not None and not is_clean_exit:
            self._pipeline.fail()
        else:
            self._pipeline.finish_job()
        self.close()

    def _measure(self, *values: Any) -> int:
        size = oversize(values)
        self._has_large_values |= size > _LARGE_BYTES
        if not self._has_large_values:
            self._until_measured = SAMPLING_INTERVAL
        return size

    def _hold_response(self, response: Response, size: int) -> None:
        event_time, features, *fields = response

        def queue_it(declaration: Declaration) -> None:
            own = declaration.features.of(features)
            self._pipeline.queue.put_held((event_time, own, *fields), size)

        # Until then it holds undeclared values too, and a prompt is far larger than a feature.
        held_size = size + _HELD_CALL_BYTES + oversize(features.values())
        self._hold_for_policy(queue_it, 1, held_size, event_time)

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
            observation = parser.observation(features, fields)
            if parser.is_unknown and not fields.get("error"):
                problem = "a response has a form that is not known, and counts as invalid"
                self._warnings.warn(problem)
            self.observe(**observation)
        except Exception as error:
            self._drop(error, 1, self._readable_time(fields))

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

    def _readable_time(self, fields: Mapping[str, Any]) -> int | None:
        with suppress(Exception):  # the caller is handling an error already, and must not raise
            return self._read_time(fields.get("time"))
        return None


def _copy_embeddings(embeddings: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    copies = {}
    for name, cell in embeddings.items():
        pair = with_extractor(cell)
        if pair.get("vector") is not None:
            copies[name] = {**pair, "vector": _copy_numbers(pair["vector"])}
    return copies


def _copy_numbers(values: Any) -> Any:
    """A flat array of doubles. Anything but numbers becomes NaN, which counts as invalid."""
    numpy_array = loaded("numpy", "array")
    try:
        if numpy_array:
            return numpy_array(values, "float64").reshape(-1)
        return _flattened(values)
    except (TypeError, ValueError):
        return array("d", [math.nan])


def _flattened(values: Any) -> "array[float]":
    if not is_sequence(values) and not isinstance(values, array):
        return array("d", [math.nan if values is None else float(values)])
    with suppress(TypeError):
        return array("d", values)
    return array("d", [number for inner in values for number in _flattened(inner)])
