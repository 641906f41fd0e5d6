"""From settings to services."""

from pkgutil import resolve_name

from driftseal.contracts.settings import Settings
from driftseal.infra import broker
from driftseal.infra.evidence import Archive, Signer, load_signer
from driftseal.infra.evidence.documents import Role
from driftseal.runtime.services import BUILDERS
from driftseal.runtime.supervisor import Builder

PIPELINE = ("assembler", "evaluator", "findings")


def signing_as(role: Role, settings: Settings) -> tuple[broker.Log, Archive, Signer]:
    """What a signing service needs. Raises `BadInput` if the role's key cannot be used."""
    archive = Archive.open(settings)
    log = broker.connect(settings)
    return log, archive, load_signer(settings, archive.trust, role)


def builders(*names: str) -> list[Builder]:
    """The builders of these services' threads. No other service is imported."""
    return [resolve_name(location) for name in names for location in BUILDERS[name]]
