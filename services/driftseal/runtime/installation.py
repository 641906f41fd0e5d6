"""The work of `init`: an installation's keys, topics and tables."""

from contextlib import closing
from dataclasses import dataclass

from driftseal.contracts.errors import BadInput
from driftseal.contracts.settings import Settings
from driftseal.infra import broker
from driftseal.infra.database import Database
from driftseal.infra.evidence import Archive, paths
from driftseal.infra.evidence.keys import create_keys, trust_path

_KAFKA_PARTITIONS = 12


@dataclass(frozen=True)
class SetupOutcome:
    made_keys: bool
    trust: str  # the trust file's path
    topics: broker.Topics
    partitions: int
    warnings: list[str]


def set_up(settings: Settings, partitions: int | None = None) -> SetupOutcome:
    """What exists is left as it is. Raises `BadInput` for a store that replaces objects."""
    made_keys = create_keys(settings)

    if partitions is None:
        partitions = _KAFKA_PARTITIONS if settings.kafka else 1
    log = broker.connect(settings)
    log.create_topics(partitions)

    archive = Archive.open(settings)
    partitions = archive.fix_partition_count(log.partitions(log.topics.envelopes))
    was_replaced = archive.store.create(paths.PARTITION_COUNT, str(partitions).encode())
    if was_replaced:
        raise BadInput(
            "the evidence store replaced an object that existed: it must honour If-None-Match"
        )

    with closing(Database.open(settings)) as database:
        database.migrate()
    return SetupOutcome(
        made_keys=made_keys,
        trust=str(trust_path(settings)),
        topics=log.topics,
        partitions=partitions,
        warnings=log.unsafe_settings(),
    )
