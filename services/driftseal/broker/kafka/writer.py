from collections.abc import Sequence
from typing import Any

from confluent_kafka import KafkaException, Producer

from driftseal.broker.kafka.errors import answering
from driftseal.broker.log import Undelivered

_DEFAULTS = {
    "enable.idempotence": True,
    "partitioner": "murmur2_random",
    "compression.type": "lz4",
    "delivery.report.only.error": True,
    "linger.ms": 20,  # flush() does not wait for it
}


class KafkaWriter:
    def __init__(self, options: dict[str, Any]) -> None:
        failures: list[tuple[str, bytes]] = []
        self._failures = failures
        report = {"on_delivery": lambda error, message: failures.append((error.str(), message.value()))}
        self._producer = Producer(_DEFAULTS | options | report)

    @answering()
    def send(self, topic: str, key: str | None, values: Sequence[bytes], partition: int | None = None) -> None:
        produce, target = self._producer.produce, -1 if partition is None else partition
        encoded_key = key.encode() if key else None
        for value in values:
            while True:
                try:
                    produce(topic, value, encoded_key, target)
                except BufferError:
                    self._producer.poll(0.05)
                    continue
                except KafkaException as error:
                    self._failures.append((error.args[0].str(), value))
                break

    @answering()
    def flush(self) -> None:
        self._producer.flush()  # bounded by message.timeout.ms
        if self._failures:
            failures = self._failures.copy()
            self._failures.clear()
            raise Undelivered(failures[0][0], [value for _, value in failures])
