"""From settings to services."""

from collections.abc import Callable

from driftseal import broker
from driftseal.cli.supervisor import Service
from driftseal.contracts.documents import Role
from driftseal.contracts.settings import Settings
from driftseal.evidence import Archive, Signer, load_signer
from driftseal.evidence.keys import create_keys, trust_path

_KAFKA_PARTITIONS = 12


def set_up(settings: Settings, partitions: int | None = None) -> dict[str, object]:
    """Keys, topics and tables. What exists already is left as it is."""
    from driftseal.findings.storage import Database

    made_keys = create_keys(settings)
    log = broker.connect(settings)
    log.create_topics(partitions or (_KAFKA_PARTITIONS if settings.kafka else 1))
    count = Archive.open(settings).fix_partition_count(log.partitions(log.topics.envelopes))
    database = Database.open(settings)
    database.migrate()
    database.close()
    return {"made_keys": made_keys, "trust": str(trust_path(settings)), "topics": log.topics, "partitions": count}


def signing_as(role: Role, settings: Settings) -> tuple[broker.Log, Archive, Signer]:
    archive = Archive.open(settings)
    return broker.connect(settings), archive, load_signer(settings, archive.trust, role)


def _assembler(settings: Settings) -> Service:
    from driftseal.assembler import Assembler

    return Assembler(*signing_as("assembler", settings))


def _evaluator(settings: Settings) -> Service:
    from driftseal.evaluator import Evaluator

    return Evaluator(*signing_as("evaluator", settings))


def _findings(settings: Settings) -> Service:
    from driftseal.findings.service import Findings
    from driftseal.findings.storage import Database

    database = Database.open(settings)
    database.migrate()
    return Findings(broker.connect(settings), Archive.open(settings), database)


Builder = Callable[[Settings], Service]

# What `serve NAME` runs: each builder's service in a thread of its own.
SERVICES: dict[str, list[Builder]] = {
    "assembler": [_assembler],
    "evaluator": [_evaluator],
    "findings": [_findings],
}
