"""The log: Apache Kafka, or a small durable one in SQLite, behind one interface."""

from driftseal.contracts.settings import Settings
from driftseal.infra.broker.log import Batch, Log, Reader, Topics, Writer
from driftseal.infra.broker.partitioner import home_partition

__all__ = ["Batch", "Log", "Reader", "Topics", "Writer", "connect", "home_partition"]


def connect(settings: Settings) -> Log:
    topics = Topics.named(settings.topic_prefix)
    if settings.kafka:
        from driftseal.infra.broker.kafka import KafkaLog

        registry = settings.schema_registry and settings.schema_registry.get_secret_value()
        return KafkaLog(
            topics,
            {"bootstrap.servers": settings.kafka, **settings.kafka_options},
            registry or None,
        )
    from driftseal.infra.broker.embedded import EmbeddedLog

    return EmbeddedLog(topics, settings.in_home("log.sqlite"))
