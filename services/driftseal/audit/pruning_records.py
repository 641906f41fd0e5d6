"""The signed records of pruning, which form a chain of their own for each monitor."""

from collections.abc import Sequence
from datetime import UTC, datetime

from driftseal.contracts.errors import BadEvidence, Unavailable
from driftseal.infra.evidence import Archive, Signed, Signer, paths, sign
from driftseal.infra.evidence.documents import Pruning


def prunings(archive: Archive, monitor: str) -> list[Signed[Pruning]]:
    """Oldest first. Raises `BadEvidence` if their chain is broken."""
    records = []
    previous = None
    count = len(archive.numbers(paths.prunings(monitor)))
    for number in range(count):
        path = paths.pruning(monitor, number)
        signed = archive.get(path, Pruning)
        record = signed.document
        if (record.monitor, record.number, record.previous) != (monitor, number, previous):
            raise BadEvidence(f"{path} does not continue its monitor's record of pruning")
        records.append(signed)
        previous = signed.digest
    return records


def pruned_manifests(records: Sequence[Signed[Pruning]]) -> set[str]:
    """The digests of the manifests whose rows were deleted."""
    return {digest for record in records for digest in record.document.manifests}


def record_pruning(
    archive: Archive,
    monitor: str,
    earlier: Sequence[Signed[Pruning]],
    manifests: list[str],
    signer: Signer,
) -> None:
    """Appends a record to `earlier`. Raises `Unavailable` if another process did so first."""
    record = Pruning(
        monitor=monitor,
        number=len(earlier),
        previous=earlier[-1].digest if earlier else None,
        pruned_at=datetime.now(UTC),
        manifests=manifests,
    )
    if not archive.store.create(paths.pruning(monitor, record.number), sign(record, signer).data):
        raise Unavailable(f"another `driftseal prune` is at work on {monitor}")
