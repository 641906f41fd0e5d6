"""The log: Apache Kafka, or a small durable one in SQLite, behind one interface."""

from driftseal.contracts.settings import Settings
from driftseal.infra.broker.embedded import EmbeddedLog
from driftseal.infra.broker.log import Batch, Log, Reader, Topics, Writer
from driftseal.infra.broker.partitioner import home_partition

__all__ = ["Batch", "Log", "Reader", "Topics", "Writer", "connect", "home_partition"]


def connect(settings: Settings) -> Log:
    """Kafka if the settings name it, and otherwise the embedded log. Nothing is contacted yet."""
    topics = Topics.named(settings.topic_prefix)
    if not settings.kafka:
        return EmbeddedLog(topics, settings.in_home("log.sqlite"))

    # librdkafka is slow to load, and the embedded log does not need it.
    from driftseal.infra.broker.kafka import KafkaLog  # noqa: PLC0415

    options = {"bootstrap.servers": settings.kafka, **settings.kafka_options}
    registry_url = None
    if settings.schema_registry:
        registry_url = settings.schema_registry.get_secret_value()
    return KafkaLog(topics, options, registry_url)
