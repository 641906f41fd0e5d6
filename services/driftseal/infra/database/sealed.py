"""A window's signed documents, verified again each time that they are read from the database."""

from typing import TypeVar

from sqlalchemy import Connection, select

from driftseal.contracts.errors import BadEvidence, NotFound
from driftseal.infra.database.tables import verdicts, windows
from driftseal.infra.evidence import Signed, Trust, verify
from driftseal.infra.evidence.documents import Manifest, Verdict

Sealed = TypeVar("Sealed", Manifest, Verdict)


def read_sealed(
    connection: Connection, trust: Trust, kind: type[Sealed], monitor: str, sequence: int
) -> Signed[Sealed]:
    """Raises `NotFound` if there is none, and `BadEvidence` if it fails verification."""
    table = windows if kind is Manifest else verdicts
    data = connection.scalar(select(table.c.signed).filter_by(monitor=monitor, sequence=sequence))
    if data is None:
        raise NotFound(f"there is no {kind.kind} {sequence} of {monitor}")
    signed = verify(data, trust, kind)
    if (signed.document.window.monitor, signed.document.sequence) != (monitor, sequence):
        raise BadEvidence(f"the {kind.kind} was signed for another window")
    return signed
