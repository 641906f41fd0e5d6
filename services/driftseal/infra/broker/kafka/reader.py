"""Reading from Kafka, as a member of a consumer group."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
from confluent_kafka import TIMESTAMP_CREATE_TIME, Consumer, KafkaException, Message, TopicPartition
from numpy.typing import NDArray

from driftseal.contracts.time import now
from driftseal.infra.broker.kafka.errors import ANSWER_SECONDS, DENIED, log, translating_errors
from driftseal.infra.broker.log import BYTES_PER_POLL, RECORDS_PER_POLL, Batch, Owner

if TYPE_CHECKING:
    from driftseal.infra.broker.kafka.registry import Registry

# Under `group.protocol=consumer` the broker decides these, and a client may not set them.
_CLASSIC_PROTOCOL = {
    "group.protocol": "classic",
    "partition.assignment.strategy": "cooperative-sticky",
    "session.timeout.ms": 15_000,
}
_DEFAULTS: dict[str, Any] = {
    "enable.auto.commit": False,
    "auto.offset.reset": "earliest",
    "fetch.queue.backoff.ms": 10,
    "fetch.wait.max.ms": 100,
    "check.crcs": True,
}

_Place = tuple[str, int]  # topic and partition


class _Keys(Sequence[bytes | None]):
    """Fetched on demand, because only a rejected record needs its key."""

    def __init__(self, messages: list[Message]) -> None:
        self._messages = messages

    def __len__(self) -> int:
        return len(self._messages)

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return _Keys(self._messages[at])
        return self._messages[at].key()

    def __iter__(self) -> Iterator[bytes | None]:
        return map(Message.key, self._messages)


class KafkaReader:
    def __init__(
        self,
        options: dict[str, Any],
        topics: Sequence[str],
        owner: Owner | None,
        registry: "Registry | None",
    ) -> None:
        self._topics = topics
        self._owner = owner
        self._registry = registry
        self._holding = False
        self._affordable = RECORDS_PER_POLL  # in one poll, if they are as large as the last
        self._expected: dict[_Place, int] = {}  # the next offset
        self._unread: list[Message] = []  # fetched while it was held
        defaults = _DEFAULTS
        if options.get("group.protocol") != "consumer":
            defaults = _DEFAULTS | _CLASSIC_PROTOCOL
        self._consumer = Consumer(defaults | options)
        self._consumer.subscribe(list(topics), on_assign=self._assigned, on_revoke=self._revoked)

    def _assigned(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        if self._owner:
            for assigned in partitions:
                assigned.offset = self._owner.take(assigned.partition)
                self._expected[assigned.topic, assigned.partition] = assigned.offset
        consumer.incremental_assign(partitions)
        consumer.resume(partitions)  # one that was revoked while held would stay paused

    def _revoked(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        for revoked in partitions:
            self._expected.pop((revoked.topic, revoked.partition), None)
            if self._owner:
                self._owner.drop(revoked.partition)

    @translating_errors()
    def poll(self, timeout: float, most: int = RECORDS_PER_POLL) -> list[Batch]:
        if self._holding:
            self._consumer.resume(self._consumer.assignment())
            self._holding = False
        messages = self._unread + self._consumer.consume(min(most, self._affordable), timeout)
        self._unread = []
        if any(map(Message.error, messages)):
            messages = [message for message in messages if _is_record(message)]
        batches: list[Batch] = []
        for place, records in self._by_place(messages):
            batches += self._batches(place, records)
        size = sum(sum(map(len, batch.values)) for batch in batches)
        if size:
            self._affordable = 1 + len(messages) * BYTES_PER_POLL // size
        return batches

    def _by_place(self, messages: list[Message]) -> Iterator[tuple[_Place, list[Message]]]:
        """Makes no object per record, or garbage collection would cost more than all the rest."""
        for topic in self._topics:
            own = messages
            if len(self._topics) > 1:
                own = [message for message in messages if message.topic() == topic]
            partitions = np.fromiter(map(Message.partition, own), np.int32, len(own))
            present = np.flatnonzero(np.bincount(partitions)).tolist()
            if len(present) == 1:
                yield (topic, present[0]), own
                continue
            for partition in present:
                positions = np.flatnonzero(partitions == partition).tolist()
                yield (topic, partition), list(map(own.__getitem__, positions))

    def _batches(self, place: _Place, messages: list[Message]) -> Iterator[Batch]:
        """One batch, or more where retention took records from between them."""
        if self._owner and place not in self._expected:
            return  # revoked during this poll
        offsets = np.fromiter(map(Message.offset, messages), np.int64, len(messages))
        expected = self._expected.get(place, int(offsets[0]))
        first = self._first_wanted(offsets, expected)
        if first == len(offsets):
            return
        last_offset = int(offsets[-1])

        deleted_before = {first: 0}  # by the position at which each batch starts
        skipped = np.diff(offsets[first:], prepend=expected - 1) - 1
        if (skipped > 0).any():
            log_start = self._log_start(place)
            # Transaction markers leave gaps too, but not below the start of the log.
            was_deleted = (skipped > 0) & (offsets[first:] - skipped < log_start)
            for at in np.flatnonzero(was_deleted).tolist():
                deleted_before[first + at] = int(skipped[at])
            if offsets[first] > max(expected, log_start) and self._is_stale(place, last_offset):
                return

        self._expected[place] = last_offset + 1
        for start, stop in pairwise([*deleted_before, len(messages)]):
            part = messages[start:stop]
            times = _append_times(part)
            values = [value or b"" for value in map(Message.value, part)]
            if self._registry:
                self._registry.reframe(values, part)
            deleted = deleted_before[start]
            yield Batch(*place, offsets[start:stop], times, _Keys(part), values, deleted)

    def _first_wanted(self, offsets: NDArray[np.int64], expected: int) -> int:
        """Skips the records of an assignment that ended within this poll, and those already had."""
        restarts = np.flatnonzero(np.diff(offsets) <= 0)
        first = int(restarts[-1]) + 1 if len(restarts) else 0
        if self._owner:
            first += int(offsets[first:].searchsorted(expected))
        return first

    def _log_start(self, place: _Place) -> int:
        partition = TopicPartition(*place)
        start, _ = self._consumer.get_watermark_offsets(partition, timeout=ANSWER_SECONDS)
        return start

    def _is_stale(self, place: _Place, last_offset: int) -> bool:
        """Whether the partition was assigned again, further back, after these were read."""
        [position] = self._consumer.position([TopicPartition(*place)])
        return bool(position.offset <= last_offset)

    @translating_errors()
    def assigned(self) -> set[int]:
        return {each.partition for each in self._consumer.assignment()}

    @translating_errors()
    def hold(self) -> None:
        self._consumer.pause(self._consumer.assignment())
        self._holding = True
        self._unread += self._consumer.consume(1, 0)

    def commit(self, topic: str, partition: int, offset: int) -> None:
        position = TopicPartition(topic, partition, offset)
        with suppress(KafkaException):
            self._consumer.commit(offsets=[position], asynchronous=True)

    def close(self) -> None:
        self._consumer.close()


def _append_times(messages: list[Message]) -> NDArray[np.int64]:
    """In microseconds."""
    milliseconds = map(itemgetter(1), map(Message.timestamp, messages))
    times = np.fromiter(milliseconds, np.int64, len(messages)) * 1_000
    first_kind, _ = messages[0].timestamp()
    last_kind, _ = messages[-1].timestamp()
    if TIMESTAMP_CREATE_TIME in (first_kind, last_kind):
        # The topic is set up wrongly. A producer's clock must at least not close windows early.
        return times.clip(max=now())
    return times


def _is_record(message: Message) -> bool:
    """False for an error that will pass. Raises one that will not."""
    error = message.error()
    if error and (error.fatal() or error.code() in DENIED):
        raise KafkaException(error)
    if error:
        log.warning("Kafka: %s", error.str())
    return not error
