"""From settings to services."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from driftseal.contracts.errors import BadInput
from driftseal.contracts.settings import Settings
from driftseal.infra import broker
from driftseal.infra.evidence import Archive, Signer, load_signer, paths
from driftseal.infra.evidence.documents import Role
from driftseal.infra.evidence.keys import create_keys, trust_path
from driftseal.runtime.supervisor import Service

PIPELINE = ("assembler", "evaluator", "findings")
_KAFKA_PARTITIONS = 12


def set_up(settings: Settings, partitions: int | None = None) -> dict[str, Any]:
    """Keys, topics and tables. What exists already is left as it is."""
    from driftseal.infra.database import Database

    made_keys = create_keys(settings)
    log = broker.connect(settings)
    log.create_topics(partitions or (_KAFKA_PARTITIONS if settings.kafka else 1))
    archive = Archive.open(settings)
    count = archive.fix_partition_count(log.partitions(log.topics.envelopes))
    if archive.store.create(paths.PARTITION_COUNT, str(count).encode()):
        raise BadInput(
            "the evidence store replaced an object that existed: it must honour If-None-Match"
        )
    database = Database.open(settings)
    database.migrate()
    database.close()
    return {
        "made_keys": made_keys,
        "trust": str(trust_path(settings)),
        "topics": log.topics,
        "partitions": count,
        "warnings": log.unsafe_settings(),
    }


def signing_as(role: Role, settings: Settings) -> tuple[broker.Log, Archive, Signer]:
    archive = Archive.open(settings)
    return broker.connect(settings), archive, load_signer(settings, archive.trust, role)


def builders(*names: str) -> list[Callable[[Settings], Service]]:
    return [
        build
        for name in names
        for build in import_module(f"driftseal.runtime.services.{name}").BUILDERS
    ]
