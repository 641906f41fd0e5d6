"""The log on Apache Kafka."""

import pkgutil
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from confluent_kafka import (
    ConsumerGroupTopicPartitions,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic, OffsetSpec  # type: ignore[attr-defined]

from driftseal.contracts.errors import BadInput, Unavailable
from driftseal.infra.broker.kafka.errors import ANSWER_SECONDS, DENIED, NOT_LET_IN, answering, log
from driftseal.infra.broker.kafka.reader import KafkaReader
from driftseal.infra.broker.kafka.topic_settings import APPEND_TIME, UnsafeSetting, unsafe
from driftseal.infra.broker.kafka.writer import KafkaWriter
from driftseal.infra.broker.log import Owner, Progress, Topics

_NEW_TOPIC = APPEND_TIME | {"cleanup.policy": "delete"}
_GLANCE_SECONDS = 3
_COORDINATOR_STARTING = (
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.NOT_COORDINATOR,
)


class KafkaLog:
    def __init__(
        self, topics: Topics, options: Mapping[str, object], registry: str | None = None
    ) -> None:
        self.topics, self._registry = topics, registry
        self._options: dict[str, Any] = {
            "logger": log,
            **options,
            "allow.auto.create.topics": False,
        }
        if "oauth_cb" in options:
            self._options["oauth_cb"] = _named_function(str(options["oauth_cb"]))

    @answering()
    def create_topics(self, partitions: int) -> None:
        """Asks only for those that are missing, so that topics made by others need no right to create."""
        admin = _Admin(self._options)
        missing = [name for name in self.topics if admin.partitions(name, ANSWER_SECONDS) is None]
        if wanted := [NewTopic(name, partitions, config=_NEW_TOPIC) for name in missing]:
            for created in admin.client.create_topics(
                wanted, request_timeout=ANSWER_SECONDS
            ).values():
                try:
                    created.result()
                except KafkaException as error:
                    if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                        raise
        existing = [name for name in self.topics if name not in missing]
        for setting in self._unsafe(admin.client, existing):
            if setting.is_fatal:
                raise BadInput(setting.problem)
        deadline = time.monotonic() + ANSWER_SECONDS  # brokers learn of a new topic a moment later
        while (
            not all(admin.partitions(name, ANSWER_SECONDS) for name in missing)
            and time.monotonic() < deadline
        ):
            time.sleep(0.05)

    @answering()
    def unsafe_settings(self) -> list[str]:
        try:
            return [each.problem for each in self._unsafe(self._watcher.client, self.topics)]
        except KafkaException as error:
            if error.args[0].code() in DENIED:  # only `init` is sure to have the right to look
                return []
            raise

    def _unsafe(self, admin: AdminClient, topics: Iterable[str]) -> Iterator[UnsafeSetting]:
        for topic in topics:
            [described] = admin.describe_configs([ConfigResource("topic", topic)]).values()
            settings = {key: entry.value for key, entry in described.result(ANSWER_SECONDS).items()}
            yield from unsafe(topic, settings, is_clock=topic == self.topics.envelopes)

    @answering()
    def partitions(self, topic: str, patience: float = ANSWER_SECONDS) -> int:
        return _Admin(self._options).require(topic, patience)

    @answering()
    def identity(self, topic: str) -> str:
        admin = self._watcher.client
        [described] = admin.describe_topics(
            TopicCollection([topic]), request_timeout=_GLANCE_SECONDS
        ).values()
        halves = (
            (uuid := described.result().topic_id).get_most_significant_bits(),
            uuid.get_least_significant_bits(),
        )
        return "".join(f"{half % 2**64:016x}" for half in halves)

    @cached_property
    def _watcher(self) -> "_Admin":
        return _Admin(self._options)

    @answering()
    def progress(self, group: str, topics: Sequence[str]) -> Progress:
        deadline = time.monotonic() + ANSWER_SECONDS
        while True:
            try:
                return self._progress(group, topics)
            except KafkaException as error:
                if error.args[0].code() not in _COORDINATOR_STARTING or time.monotonic() > deadline:
                    self.__dict__.pop(
                        "_watcher", None
                    )  # a new client finds a broker that has moved
                    raise
                time.sleep(0.2)

    def _progress(self, group: str, topics: Sequence[str]) -> Progress:
        admin, name, waits = (
            self._watcher.client,
            self._group(group),
            {"request_timeout": ANSWER_SECONDS},
        )
        places = [
            TopicPartition(t, n)
            for t in topics
            for n in range(self._watcher.require(t, _GLANCE_SECONDS))
        ]
        [commits] = admin.list_consumer_group_offsets(
            [ConsumerGroupTopicPartitions(name, places)], **waits
        ).values()
        latest: Any = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        ends = admin.list_offsets(dict.fromkeys(places, latest), **waits)
        written = sum(end.result().offset for end in ends.values())
        read = {
            (each.topic, each.partition): max(0, each.offset)
            for each in commits.result().topic_partitions
        }
        [described] = admin.describe_consumer_groups([name], **waits).values()
        try:
            readers = len(described.result().members)
        except KafkaException as error:
            if error.args[0].code() != KafkaError.GROUP_ID_NOT_FOUND:
                raise
            readers = 0
        return Progress(readers, written, max(0, written - sum(read.values())), read)

    @answering()
    def writer(self, patience: float = 30) -> KafkaWriter:
        return KafkaWriter({"message.timeout.ms": int(patience * 1_000)} | self._options)

    @answering()
    def reader(self, group: str, topics: Sequence[str], owner: Owner | None = None) -> KafkaReader:
        registry = None
        if self._registry and self.topics.envelopes in topics:
            from driftseal.infra.broker.kafka.registry import Registry

            registry = Registry(self._registry)
        return KafkaReader(
            self._options | {"group.id": self._group(group)}, topics, owner, registry
        )

    def _group(self, name: str) -> str:
        return self.topics.envelopes.removesuffix("envelopes") + name

    @answering()
    def delete_before(self, topic: str, partition: int, offset: int) -> None:
        admin = AdminClient(self._options)
        for deleted in admin.delete_records([TopicPartition(topic, partition, offset)]).values():
            deleted.result(ANSWER_SECONDS)


def _named_function(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise BadInput(
            f"DRIFTSEAL_KAFKA_OPTIONS: oauth_cb must name a function as module:function: {error}"
        ) from None


class _Admin:
    """A client that says why it cannot connect. librdkafka's own calls say only that they timed out."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._errors: list[KafkaError] = []
        quietly: dict[str, Any] = {"error_cb": self._errors.append, "log_level": 0}
        self._client = AdminClient(options | quietly)

    @property
    def client(self) -> AdminClient:
        self._client.poll(0)  # which renews an OAuth token
        return self._client

    def require(self, topic: str, patience: float) -> int:
        if (count := self.partitions(topic, patience)) is None:
            raise Unavailable(
                f"Kafka has no topic {topic}: run `driftseal init`, or check DRIFTSEAL_TOPIC_PREFIX"
            )
        return count

    def partitions(self, topic: str, patience: float) -> int | None:
        deadline = time.monotonic() + patience
        while True:
            try:
                found = self.client.list_topics(
                    topic, timeout=min(patience, _GLANCE_SECONDS)
                ).topics[topic]
            except KafkaException:
                self._client.poll(0)
                causes = [
                    error for error in self._errors if error.code() != KafkaError._ALL_BROKERS_DOWN
                ]
                self._errors.clear()
                if causes and (causes[-1].code() in NOT_LET_IN or time.monotonic() >= deadline):
                    raise KafkaException(causes[-1]) from None
                if time.monotonic() >= deadline:
                    raise
                continue
            if found.error and found.error.code() in DENIED:
                raise Unavailable(f"Kafka: this user is not authorized for the topic {topic}")
            return None if found.error else len(found.partitions)
