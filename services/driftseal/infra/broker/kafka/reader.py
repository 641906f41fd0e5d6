from collections.abc import Iterator, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
from confluent_kafka import TIMESTAMP_CREATE_TIME, Consumer, KafkaException, Message, TopicPartition

from driftseal.contracts.time import now
from driftseal.infra.broker.kafka.errors import ANSWER_SECONDS, DENIED, answering, log
from driftseal.infra.broker.log import RECORDS_PER_POLL, Batch, Owner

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


class _Keys(Sequence[bytes | None]):
    """Fetched on demand, because only a refusal needs one."""

    def __init__(self, messages: list[Message]) -> None:
        self._messages = messages

    def __len__(self) -> int:
        return len(self._messages)

    def __getitem__(self, at: Any) -> Any:
        return _Keys(self._messages[at]) if isinstance(at, slice) else self._messages[at].key()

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
        self._topics, self._owner, self._registry, self._holding = topics, owner, registry, False
        self._expected: dict[tuple[str, int], int] = {}
        self._unread: list[Message] = []
        self._consumer = Consumer(
            _DEFAULTS
            | ({} if options.get("group.protocol") == "consumer" else _CLASSIC_PROTOCOL)
            | options
        )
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

    @answering()
    def poll(self, timeout: float, most: int = RECORDS_PER_POLL) -> list[Batch]:
        if self._holding:
            self._consumer.resume(self._consumer.assignment())
            self._holding = False
        messages, self._unread = self._unread + self._consumer.consume(most, timeout), []
        if any(map(Message.error, messages)):
            messages = [message for message in messages if _is_record(message)]
        return [
            batch
            for place, records in self._by_place(messages)
            for batch in self._batches(place, records)
        ]

    def _by_place(self, messages: list[Message]) -> Iterator[tuple[tuple[str, int], list[Message]]]:
        """Makes no object for a record, because the garbage collector would then cost more than the rest."""
        for topic in self._topics:
            own = (
                messages
                if len(self._topics) == 1
                else [message for message in messages if message.topic() == topic]
            )
            partitions = np.fromiter(map(Message.partition, own), np.int32, len(own))
            present = np.flatnonzero(np.bincount(partitions)).tolist()
            for partition in present:
                chosen = (
                    np.flatnonzero(partitions == partition).tolist() if len(present) > 1 else None
                )
                yield (
                    (topic, partition),
                    own if chosen is None else list(map(own.__getitem__, chosen)),
                )

    def _batches(self, place: tuple[str, int], messages: list[Message]) -> Iterator[Batch]:
        """One batch, or more where retention took records from between them."""
        if self._owner and place not in self._expected:
            return  # revoked during this poll
        offsets = np.fromiter(map(Message.offset, messages), np.int64, len(messages))
        expected = self._expected.get(place, int(offsets[0]))
        # After a rebalance within one poll, records read for the old assignment come before those of the new one.
        restarts = np.flatnonzero(np.diff(offsets) <= 0)
        first = int(restarts[-1]) + 1 if len(restarts) else 0
        if self._owner and (first := first + int(offsets[first:].searchsorted(expected))) == len(
            offsets
        ):
            return  # the owner has these already
        skipped = np.diff(offsets[first:], prepend=expected - 1) - 1
        deleted = {first: 0}
        if (
            skipped > 0
        ).any():  # transaction markers leave gaps too, but not below the start of the log
            log_start, _ = self._consumer.get_watermark_offsets(
                TopicPartition(*place), timeout=ANSWER_SECONDS
            )
            for at in np.flatnonzero(
                (skipped > 0) & (offsets[first:] - skipped < log_start)
            ).tolist():
                deleted[first + at] = int(skipped[at])
            if offsets[first] > max(expected, log_start) and self._is_stale(
                place, int(offsets[-1])
            ):
                return
        self._expected[place] = int(offsets[-1]) + 1
        for start, stop in zip(deleted, [*list(deleted)[1:], len(messages)], strict=True):
            part = messages[start:stop]
            times = (
                np.fromiter(map(itemgetter(1), map(Message.timestamp, part)), np.int64, len(part))
                * 1_000
            )
            if (
                part[-1].timestamp()[0] == TIMESTAMP_CREATE_TIME
                or part[0].timestamp()[0] == TIMESTAMP_CREATE_TIME
            ):
                # The topic is set up wrongly. A producer's clock must at least not close windows early.
                times = times.clip(max=now())
            values = [value or b"" for value in map(Message.value, part)]
            if self._registry:
                self._registry.reframe(values, part)
            yield Batch(*place, offsets[start:stop], times, _Keys(part), values, deleted[start])

    def _is_stale(self, place: tuple[str, int], last_offset: int) -> bool:
        """Whether these records were read before the partition was assigned again, at an earlier offset."""
        [position] = self._consumer.position([TopicPartition(*place)])
        return bool(position.offset <= last_offset)

    @answering()
    def hold(self) -> None:
        self._consumer.pause(self._consumer.assignment())
        self._holding = True
        self._unread += self._consumer.consume(1, 0)

    def commit(self, topic: str, partition: int, offset: int) -> None:
        with suppress(KafkaException):
            self._consumer.commit(
                offsets=[TopicPartition(topic, partition, offset)], asynchronous=True
            )

    def close(self) -> None:
        self._consumer.close()


def _is_record(message: Message) -> bool:
    error = message.error()
    if error and (error.fatal() or error.code() in DENIED):
        raise KafkaException(error)
    if error:
        log.warning("Kafka: %s", error.str())
    return not error
