"""The log on Apache Kafka."""

import pkgutil
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource  # type: ignore[attr-defined]

from driftseal.contracts.errors import BadInput
from driftseal.infra.broker.kafka.admin import QUICK_ANSWER_SECONDS, KafkaAdmin
from driftseal.infra.broker.kafka.errors import ANSWER_SECONDS, DENIED, log, translating_errors
from driftseal.infra.broker.kafka.reader import KafkaReader
from driftseal.infra.broker.kafka.topic_settings import UnsafeSetting, unsafe
from driftseal.infra.broker.kafka.writer import KafkaWriter
from driftseal.infra.broker.log import Owner, Progress, Topics

_COORDINATOR_STARTING = (
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.NOT_COORDINATOR,
)


class KafkaLog:
    """`options` are librdkafka's, and `registry` is the URL of a schema registry."""

    def __init__(
        self, topics: Topics, options: Mapping[str, object], registry: str | None = None
    ) -> None:
        self.topics = topics
        self._registry = registry
        self._lasting_admin: KafkaAdmin | None = None
        self._options: dict[str, Any] = {
            "logger": log,
            **options,
            "allow.auto.create.topics": False,
        }
        if "oauth_cb" in options:
            self._options["oauth_cb"] = _named_function(str(options["oauth_cb"]))

    @translating_errors()
    def create_topics(self, partitions: int) -> None:
        """Asks only for the missing ones, so that no right to create is needed if none is.

        Raises `BadInput` if an existing topic has a setting that would harm ordinary traffic.
        """
        admin = KafkaAdmin(self._options)
        missing = [name for name in self.topics if admin.partitions(name, ANSWER_SECONDS) is None]
        if missing:
            admin.create(missing, partitions)
        existing = [name for name in self.topics if name not in missing]
        for setting in self._unsafe(admin.client, existing):
            if setting.is_fatal:
                raise BadInput(setting.problem)
        admin.wait_for(missing)

    @translating_errors()
    def unsafe_settings(self) -> list[str]:
        try:
            return [each.problem for each in self._unsafe(self._admin().client, self.topics)]
        except KafkaException as error:
            if error.args[0].code() in DENIED:  # only `init` is sure to have the right to look
                return []
            raise

    def _unsafe(self, admin: AdminClient, topics: Iterable[str]) -> Iterator[UnsafeSetting]:
        for topic in topics:
            [described] = admin.describe_configs([ConfigResource("topic", topic)]).values()
            settings = {key: entry.value for key, entry in described.result(ANSWER_SECONDS).items()}
            yield from unsafe(topic, settings, is_clock=topic == self.topics.envelopes)

    @translating_errors()
    def partitions(self, topic: str, patience: float = ANSWER_SECONDS) -> int:
        return KafkaAdmin(self._options).require(topic, patience)

    @translating_errors()
    def identity(self, topic: str) -> str:
        futures = self._admin().client.describe_topics(
            TopicCollection([topic]), request_timeout=QUICK_ANSWER_SECONDS
        )
        topic_id = futures[topic].result().topic_id
        high = topic_id.get_most_significant_bits() % 2**64
        low = topic_id.get_least_significant_bits() % 2**64
        return f"{high:016x}{low:016x}"

    def _admin(self) -> KafkaAdmin:
        """One client for the questions that are asked again and again."""
        if self._lasting_admin is None:
            self._lasting_admin = KafkaAdmin(self._options)
        return self._lasting_admin

    @translating_errors()
    def progress(self, group: str, topics: Sequence[str]) -> Progress:
        deadline = time.monotonic() + ANSWER_SECONDS
        while True:
            try:
                return self._admin().progress(self._group(group), topics)
            except KafkaException as error:
                if error.args[0].code() not in _COORDINATOR_STARTING or time.monotonic() > deadline:
                    self._lasting_admin = None  # a new client finds a broker that has moved
                    raise
                time.sleep(0.2)

    @translating_errors()
    def writer(self, patience: float = 30) -> KafkaWriter:
        return KafkaWriter({"message.timeout.ms": int(patience * 1_000)} | self._options)

    @translating_errors()
    def reader(self, group: str, topics: Sequence[str], owner: Owner | None = None) -> KafkaReader:
        registry = None
        if self._registry and self.topics.envelopes in topics:
            # Its HTTP client is slow to load, and most sites have no registry.
            from driftseal.infra.broker.kafka.registry import Registry  # noqa: PLC0415

            registry = Registry(self._registry)
        options = self._options | {"group.id": self._group(group)}
        return KafkaReader(options, topics, owner, registry)

    def _group(self, name: str) -> str:
        return self.topics.envelopes.removesuffix("envelopes") + name

    @translating_errors()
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
