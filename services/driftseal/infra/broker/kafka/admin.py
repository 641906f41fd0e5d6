"""Creates Kafka's topics, and asks about them and about consumer groups."""

import time
from collections.abc import Sequence
from typing import Any

from confluent_kafka import ConsumerGroupTopicPartitions, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec  # type: ignore[attr-defined]

from driftseal.contracts.errors import NoSuchTopic, Unavailable
from driftseal.infra.broker.kafka.errors import ANSWER_SECONDS, DENIED, NOT_LET_IN
from driftseal.infra.broker.kafka.topic_settings import APPEND_TIME
from driftseal.infra.broker.log import Progress

QUICK_ANSWER_SECONDS = 3
# The broker then recompresses any other codec, and refuses what no longer fits max.message.bytes.
# LZ4 expands at most 255 times. Zstandard has no such bound, and can stall a reader for good.
_NEW_TOPIC = APPEND_TIME | {"cleanup.policy": "delete", "compression.type": "lz4"}


class KafkaAdmin:
    """A client that says why it cannot connect, where librdkafka says only that it timed out."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._errors: list[KafkaError] = []
        quietly: dict[str, Any] = {"error_cb": self._errors.append, "log_level": 0}
        self._client = AdminClient(options | quietly)

    @property
    def client(self) -> AdminClient:
        self._client.poll(0)  # which renews an OAuth token
        return self._client

    def create(self, topics: Sequence[str], partitions: int) -> None:
        wanted = [NewTopic(name, partitions, config=_NEW_TOPIC) for name in topics]
        futures = self.client.create_topics(wanted, request_timeout=ANSWER_SECONDS)
        for future in futures.values():
            try:
                future.result()
            except KafkaException as error:
                if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise

    def wait_for(self, topics: Sequence[str]) -> None:
        """Brokers learn of a new topic a moment after it is created."""
        deadline = time.monotonic() + ANSWER_SECONDS
        while time.monotonic() < deadline:
            if all(self.partitions(name, ANSWER_SECONDS) for name in topics):
                return
            time.sleep(0.05)

    def require(self, topic: str, patience: float) -> int:
        """The topic's partition count. Raises `NoSuchTopic` if there is no such topic."""
        count = self.partitions(topic, patience)
        if count is None:
            raise NoSuchTopic(
                f"Kafka has no topic {topic}: run `driftseal init`, or check DRIFTSEAL_TOPIC_PREFIX"
            )
        return count

    def partitions(self, topic: str, patience: float) -> int | None:
        """None if there is no such topic. It tries to connect for `patience` seconds."""
        deadline = time.monotonic() + patience
        timeout = min(patience, QUICK_ANSWER_SECONDS)
        while True:
            try:
                found = self.client.list_topics(topic, timeout=timeout).topics[topic]
            except KafkaException:
                cause = self._take_last_error()
                is_out_of_time = time.monotonic() >= deadline
                if cause is not None and (cause.code() in NOT_LET_IN or is_out_of_time):
                    raise KafkaException(cause) from None
                if is_out_of_time:
                    raise
                continue
            if found.error and found.error.code() in DENIED:
                raise Unavailable(f"Kafka: this user is not authorized for the topic {topic}")
            return None if found.error else len(found.partitions)

    def _take_last_error(self) -> KafkaError | None:
        """The last that names a cause."""
        self._client.poll(0)
        causes = [error for error in self._errors if error.code() != KafkaError._ALL_BROKERS_DOWN]
        self._errors.clear()
        return causes[-1] if causes else None

    def progress(self, group: str, topics: Sequence[str]) -> Progress:
        partitions = []
        for topic in topics:
            count = self.require(topic, QUICK_ANSWER_SECONDS)
            partitions += [TopicPartition(topic, number) for number in range(count)]
        commits = self._commits(group, partitions)
        written = self._written(partitions)
        lag = max(0, written - sum(commits.values()))
        return Progress(self._readers(group), written, lag, commits)

    def _commits(self, group: str, partitions: list[TopicPartition]) -> dict[tuple[str, int], int]:
        request = [ConsumerGroupTopicPartitions(group, partitions)]
        futures = self.client.list_consumer_group_offsets(request, request_timeout=ANSWER_SECONDS)
        committed = futures[group].result().topic_partitions
        return {(each.topic, each.partition): max(0, each.offset) for each in committed}

    def _written(self, partitions: list[TopicPartition]) -> int:
        latest: Any = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        request = dict.fromkeys(partitions, latest)
        futures = self.client.list_offsets(request, request_timeout=ANSWER_SECONDS)
        return sum(future.result().offset for future in futures.values())

    def _readers(self, group: str) -> int:
        futures = self.client.describe_consumer_groups([group], request_timeout=ANSWER_SECONDS)
        try:
            return len(futures[group].result().members)
        except KafkaException as error:
            if error.args[0].code() != KafkaError.GROUP_ID_NOT_FOUND:
                raise
            return 0
