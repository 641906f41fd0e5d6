"""Writing to Kafka."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from driftseal.contracts import limits
from driftseal.infra.broker.kafka.errors import translating_errors
from driftseal.infra.broker.log import Oversized, Undelivered

_DEFAULTS: dict[str, Any] = {
    "enable.idempotence": True,
    "partitioner": "murmur2_random",
    "compression.type": "lz4",
    "delivery.report.only.error": True,
    "linger.ms": 20,  # flush() does not wait for it
    # Any topic must take this much. When a flush has several batches, librdkafka spins.
    "batch.size": limits.ENVELOPE_BYTES,
}
_SMALLEST_BATCH_BYTES = 4_000
_BY_KEY = -1  # as a partition, it leaves the choice to the partitioner


class _Failure(NamedTuple):
    error: KafkaError
    topic: str
    key: bytes | None
    value: bytes
    partition: int

    @property
    def is_too_large(self) -> bool:
        return self.error.code() == KafkaError.MSG_SIZE_TOO_LARGE


class KafkaWriter:
    def __init__(self, options: dict[str, Any]) -> None:
        # The callback holds only the list, so that the client is freed as soon as the writer is.
        failures: list[_Failure] = []

        def note_failure(error: KafkaError, message: Message) -> None:
            record: Any = (message.topic(), message.key(), message.value(), message.partition())
            failures.append(_Failure(error, *record))

        self._failures = failures
        self._options: dict[str, Any] = _DEFAULTS | options | {"on_delivery": note_failure}
        self._producer = Producer(self._options)

    @translating_errors()
    def send(
        self, topic: str, key: str | None, values: Sequence[bytes], partition: int | None = None
    ) -> None:
        key_bytes = key.encode() if key else None
        self._produce(topic, key_bytes, values, _BY_KEY if partition is None else partition)

    @translating_errors()
    def flush(self) -> None:
        self._producer.flush()  # bounded by message.timeout.ms
        while self._has_oversized_batches():
            self._resend_in_smaller_batches()
        failures = self._take_failures()
        if failures:
            kind = Oversized if all(failure.is_too_large for failure in failures) else Undelivered
            raise kind(failures[0].error.str(), [failure.value for failure in failures])

    def _produce(
        self, topic: str, key: bytes | None, values: Sequence[bytes], partition: int
    ) -> None:
        produce = self._producer.produce
        for value in values:
            while True:
                try:
                    produce(topic, value, key, partition)
                except BufferError:  # the client's queue is full
                    self._producer.poll(0.05)
                    continue
                except KafkaException as error:
                    self._failures.append(_Failure(error.args[0], topic, key, value, partition))
                break

    def _has_oversized_batches(self) -> bool:
        """A topic's limit holds for a whole batch, and a writer has no right to read that limit."""
        batch_bytes = int(self._options["batch.size"])
        if batch_bytes <= _SMALLEST_BATCH_BYTES:
            return False
        return any(each.is_too_large and len(each.value) < batch_bytes for each in self._failures)

    def _resend_in_smaller_batches(self) -> None:
        self._options["batch.size"] = int(self._options["batch.size"]) // 4
        self._producer = Producer(self._options)
        for failure in self._take_failures():
            self._produce(failure.topic, failure.key, [failure.value], failure.partition)
        self._producer.flush()

    def _take_failures(self) -> list[_Failure]:
        failures = self._failures.copy()
        self._failures.clear()
        return failures
