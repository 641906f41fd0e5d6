"""A window's signed documents: the store holds them, and the database their digests and figures."""

from typing import Any, NamedTuple, TypeVar

from sqlalchemy import Connection, Table, select

from driftseal.checks.result import control_status, finding_status
from driftseal.contracts.errors import BadEvidence, NotFound
from driftseal.infra.database.tables import verdicts, windows
from driftseal.infra.evidence import Archive, Signed, paths, verify
from driftseal.infra.evidence.documents import Manifest, Verdict

Sealed = TypeVar("Sealed", Manifest, Verdict)
SealedKind = type[Manifest] | type[Verdict]

TABLES: dict[SealedKind, Table] = {Manifest: windows, Verdict: verdicts}
PATHS = {Manifest: paths.manifest, Verdict: paths.verdict}


class SealedRow(NamedTuple):
    """What the database knows of where one document is."""

    monitor: str
    sequence: int
    digest: str
    signed: bytes | None

    def read(self, archive: Archive, kind: type[Sealed]) -> Signed[Sealed]:
        """Verified now. Raises `BadEvidence` if that fails, and `Unavailable` with the store."""
        if self.signed is None:
            signed = archive.get(PATHS[kind](self.monitor, self.sequence), kind, self.digest)
        else:
            signed = verify(self.signed, archive.trust, kind)
        place = signed.document.window.monitor, signed.document.sequence
        if place != (self.monitor, self.sequence):
            raise BadEvidence(f"the {kind.kind} was signed for another window")
        return signed


def find_sealed(connection: Connection, kind: SealedKind, monitor: str, sequence: int) -> SealedRow:
    """Raises `NotFound` if there is none."""
    columns = TABLES[kind].c[SealedRow._fields]
    query = select(*columns).filter_by(monitor=monitor, sequence=sequence)
    row = connection.execute(query).first()
    if row is None:
        raise NotFound(f"there is no {kind.kind} {sequence} of {monitor}")
    return SealedRow(*row)


def read_sealed(
    connection: Connection, archive: Archive, kind: type[Sealed], monitor: str, sequence: int
) -> Signed[Sealed]:
    """Raises `NotFound` if there is none, and else as `SealedRow.read` does."""
    return find_sealed(connection, kind, monitor, sequence).read(archive, kind)


def signed_columns(signed: Signed[Manifest | Verdict]) -> dict[str, Any]:
    """The columns that repeat what was signed, and which an audit compares with it."""
    document = signed.document
    columns: dict[str, Any] = {
        "monitor": document.window.monitor,
        "sequence": document.sequence,
        "digest": signed.digest,
        "window_start": document.window.start,
        "window_end": document.window.end,
        "revision": document.window.revision,
    }
    if isinstance(document, Manifest):
        columns |= document.counts.model_dump()
        columns["completeness"] = document.attestation.completeness
    else:
        columns["finding_status"] = finding_status(document.results)
        columns["control_status"] = control_status(document.results)
    return columns
