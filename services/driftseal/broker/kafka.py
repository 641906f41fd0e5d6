"""The log on Apache Kafka."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from operator import itemgetter
from typing import Any

import numpy as np
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic  # type: ignore[attr-defined]

from driftseal.broker.log import Batch, Owner, Topics, Undelivered
from driftseal.contracts.errors import BadInput, Unavailable

log = logging.getLogger(__name__)

_ANSWER_SECONDS = 15
_RECORDS_PER_POLL = 10_000
_APPEND_TIME = {"message.timestamp.type": "LogAppendTime"}
_WRITER = {
    "enable.idempotence": True,
    "partitioner": "murmur2_random",
    "compression.type": "lz4",
    "delivery.report.only.error": True,
    "linger.ms": 20,  # flush() does not wait for it
}
_READER = {
    "group.protocol": "classic",
    "partition.assignment.strategy": "cooperative-sticky",
    "session.timeout.ms": 15_000,
    "enable.auto.commit": False,
    "auto.offset.reset": "earliest",
    "fetch.queue.backoff.ms": 10,
    "fetch.wait.max.ms": 100,
    "check.crcs": True,
}


class _OncePerMinute(logging.Filter):
    """During an outage librdkafka reports each attempt to connect, many times a second."""

    _last = -math.inf

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.getMessage().startswith("FAIL"):
            return True
        if due := record.created - self._last >= 60:
            self._last = record.created
        return due


log.addFilter(_OncePerMinute())


@contextmanager
def _answering() -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        cause = error.args[0]
        if isinstance(cause, KafkaError) and cause.code() == KafkaError._INVALID_ARG:
            raise BadInput(f"DRIFTSEAL_KAFKA_OPTIONS: {cause.str()}") from None
        raise Unavailable(f"Kafka: {cause.str() if isinstance(cause, KafkaError) else cause}") from error


class KafkaLog:
    def __init__(self, topics: Topics, options: Mapping[str, str]) -> None:
        self.topics = topics
        self._options: dict[str, Any] = {"logger": log, **options}

    @_answering()
    def create_topics(self, partitions: int) -> None:
        admin = AdminClient(self._options)
        wanted = [NewTopic(name, partitions, config=_APPEND_TIME) for name in self.topics]
        for created in admin.create_topics(wanted, request_timeout=_ANSWER_SECONDS).values():
            try:
                created.result()
            except KafkaException as error:
                if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise
                self._require_append_time(admin)

    def _require_append_time(self, admin: AdminClient) -> None:
        [described] = admin.describe_configs([ConfigResource("topic", self.topics.envelopes)]).values()
        [(key, value)] = _APPEND_TIME.items()
        if described.result(_ANSWER_SECONDS)[key].value != value:
            raise BadInput(f"the topic {self.topics.envelopes} must have {key}={value}: the log is the clock")

    @_answering()
    def partitions(self, topic: str) -> int:
        admin = AdminClient(self._options | {"allow.auto.create.topics": False})
        found = admin.list_topics(topic, timeout=_ANSWER_SECONDS).topics[topic]
        if found.error:
            raise Unavailable(f"Kafka has no topic {topic} ({found.error.str()}): run `driftseal init`")
        return len(found.partitions)

    @_answering()
    def writer(self, patience: float = 30) -> "KafkaWriter":
        return KafkaWriter(_WRITER | {"message.timeout.ms": int(patience * 1_000)} | self._options)

    @_answering()
    def reader(self, group: str, topics: Sequence[str], owner: Owner | None = None) -> "KafkaReader":
        prefix = self.topics.envelopes.removesuffix("envelopes")
        return KafkaReader(_READER | self._options | {"group.id": prefix + group}, topics, owner)

    @_answering()
    def delete_before(self, topic: str, partition: int, offset: int) -> None:
        admin = AdminClient(self._options)
        for deleted in admin.delete_records([TopicPartition(topic, partition, offset)]).values():
            deleted.result(_ANSWER_SECONDS)


class KafkaWriter:
    def __init__(self, options: dict[str, Any]) -> None:
        failures: list[tuple[str, bytes]] = []
        self._failures = failures
        report = {"on_delivery": lambda error, message: failures.append((error.str(), message.value()))}
        self._producer = Producer(options | {"allow.auto.create.topics": False} | report)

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

    @_answering()
    def flush(self) -> None:
        self._producer.flush()  # bounded by message.timeout.ms
        if self._failures:
            failures = self._failures.copy()
            self._failures.clear()
            raise Undelivered(failures[0][0], [value for _, value in failures])


class KafkaReader:
    def __init__(self, options: dict[str, Any], topics: Sequence[str], owner: Owner | None) -> None:
        self._owner, self._holding = owner, False
        self._expected: dict[tuple[str, int], int] = {}
        self._unread: list[Message] = []
        self._consumer = Consumer(options)
        self._consumer.subscribe(list(topics), on_assign=self._assigned, on_revoke=self._revoked)

    def _assigned(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        if self._owner:
            for assigned in partitions:
                assigned.offset = self._owner.take(assigned.partition)
                self._expected[assigned.topic, assigned.partition] = assigned.offset
        consumer.incremental_assign(partitions)

    def _revoked(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        for revoked in partitions:
            self._expected.pop((revoked.topic, revoked.partition), None)
            if self._owner:
                self._owner.drop(revoked.partition)

    @_answering()
    def poll(self, timeout: float) -> list[Batch]:
        if self._holding:
            self._consumer.resume(self._consumer.assignment())
            self._holding = False
        messages, self._unread = self._unread + self._consumer.consume(_RECORDS_PER_POLL, timeout), []
        if any(map(Message.error, messages)):
            messages = [message for message in messages if _is_record(message)]
        places = list(zip(map(Message.topic, messages), map(Message.partition, messages), strict=True))
        by_place: dict[Any, list[Message]] = {place: [] for place in set(places)}
        if len(by_place) == 1:
            by_place[places[0]] = messages
        else:
            for place, message in zip(places, messages, strict=True):
                by_place[place].append(message)
        return [batch for place, records in by_place.items() for batch in self._batches(place, records)]

    def _batches(self, place: tuple[str, int], messages: list[Message]) -> Iterator[Batch]:
        """One batch, or more where retention took records from between them."""
        if self._owner and place not in self._expected:
            return  # revoked during this poll
        offsets = np.fromiter(map(Message.offset, messages), np.int64, len(messages))
        expected = self._expected.get(place, int(offsets[0]))
        # After a rebalance within one poll, records read for the old assignment come before those of the new one.
        restarts = np.flatnonzero(np.diff(offsets) <= 0)
        first = int(restarts[-1]) + 1 if len(restarts) else 0
        skipped = np.diff(offsets[first:], prepend=expected - 1) - 1
        deleted = {first: 0}
        if (skipped > 0).any():  # transaction markers leave gaps too, but not below the start of the log
            log_start, _ = self._consumer.get_watermark_offsets(TopicPartition(*place), timeout=_ANSWER_SECONDS)
            for at in np.flatnonzero((skipped > 0) & (offsets[first:] - skipped < log_start)).tolist():
                deleted[first + at] = int(skipped[at])
            if offsets[first] > max(expected, log_start) and self._is_stale(place, int(offsets[-1])):
                return
        self._expected[place] = int(offsets[-1]) + 1
        for start, stop in zip(deleted, [*list(deleted)[1:], len(messages)], strict=True):
            part = messages[start:stop]
            times = np.fromiter(map(itemgetter(1), map(Message.timestamp, part)), np.int64, len(part)) * 1_000
            values = [value or b"" for value in map(Message.value, part)]
            yield Batch(*place, offsets[start:stop], times, list(map(Message.key, part)), values, deleted[start])

    def _is_stale(self, place: tuple[str, int], last_offset: int) -> bool:
        """Whether these records were read before the partition was assigned again, at an earlier offset."""
        [position] = self._consumer.position([TopicPartition(*place)])
        return bool(position.offset <= last_offset)

    @_answering()
    def hold(self) -> None:
        self._consumer.pause(self._consumer.assignment())
        self._holding = True
        self._unread += self._consumer.consume(1, 0)

    def commit(self, topic: str, partition: int, offset: int) -> None:
        with suppress(KafkaException):
            self._consumer.commit(offsets=[TopicPartition(topic, partition, offset)], asynchronous=True)

    def close(self) -> None:
        self._consumer.close()


def _is_record(message: Message) -> bool:
    error = message.error()
    if error and error.fatal():
        raise KafkaException(error)
    if error:
        log.warning("Kafka: %s", error.str())
    return not error
