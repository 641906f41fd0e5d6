"""Old rows are deleted only after a signed record says which."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from typing import NamedTuple

from driftseal.contracts.errors import BadEvidence, Unavailable
from driftseal.infra.evidence import paths
from driftseal.infra.evidence.archive import Archive
from driftseal.infra.evidence.documents import Manifest, Pruning
from driftseal.infra.evidence.signing import Signed, Signer, sign

Revisions = list[Signed[Manifest]]
Span = tuple[datetime, datetime]


class Pruned(NamedTuple):
    monitor: str
    windows: int
    files: int
    kept_for_cases: int
    locked_files: int  # that the store would not delete yet. A later run tries again.


def prunings(archive: Archive, monitor: str) -> list[Signed[Pruning]]:
    """A monitor's records, which form a chain of their own."""
    records: list[Signed[Pruning]] = []
    for number, _ in enumerate(archive.numbers(paths.prunings(monitor))):
        signed = archive.get(path := paths.pruning(monitor, number), Pruning)
        place = signed.document.monitor, signed.document.number, signed.document.previous
        if place != (monitor, number, records[-1].digest if records else None):
            raise BadEvidence(f"{path} does not continue its monitor's record of pruning")
        records.append(signed)
    return records


def pruned_manifests(records: list[Signed[Pruning]]) -> set[str]:
    return {digest for record in records for digest in record.document.manifests}


def prune(
    archive: Archive,
    monitor: str,
    before: datetime,
    judged: Collection[int],
    cases: Collection[Span],
    signer: Signer | None,
) -> Pruned:
    """Takes the rows of windows that were last sealed before a moment. Without a signer it only counts them.

    The caller has verified the monitor: a record must not excuse evidence that was already gone or changed.
    """
    records = prunings(archive, monitor)
    recorded, windows = pruned_manifests(records), defaultdict[datetime, Revisions](list)
    for signed in archive.manifests(monitor):
        windows[signed.document.window.start].append(signed)
    closed_until = max(
        (revisions[0].document.window.end for revisions in windows.values()), default=before
    )
    # The assembler lets go of windows in order, so one with a long `late_limit` keeps all later ones amendable.
    final = takewhile(
        lambda each: _is_final(archive, each[-1].document, closed_until), windows.values()
    )
    old = [
        each
        for each in final
        if each[-1].document.sealed_at < before and any(s.document.files for s in each)
    ]
    # Until the database has a window's verdicts, a case may still open on it.
    old = [each for each in old if all(signed.document.sequence in judged for signed in each)]
    # A window already recorded is still swept, because an earlier run may have ended between its record and its files.
    free = [
        each for each in old if each[-1].digest in recorded or not _is_in(each[-1].document, cases)
    ]
    fresh = [each for each in free if each[-1].digest not in recorded]
    prefixes, folder = (
        {paths.rows_prefix(each[0].document.window.start) for each in free},
        paths.window_rows(monitor),
    )
    files = [name for name in archive.store.names(folder) if name[: name.find("-") + 1] in prefixes]

    if signer and fresh:
        _record(
            archive, monitor, records, [signed.digest for each in fresh for signed in each], signer
        )
    locked = sum(not archive.store.erase(f"{folder}/{name}") for name in files) if signer else 0
    return Pruned(monitor, len(fresh), len(files) - locked, len(old) - len(free), locked)


def _is_final(archive: Archive, newest: Manifest, closed_until: datetime) -> bool:
    """Beyond amendment: a revision would need its rows."""
    _, rules = archive.policy(
        newest.window.monitor, newest.policy
    ).document.policy.require_publishable()
    return closed_until - newest.window.end > timedelta(microseconds=rules.late_limit)


def _is_in(manifest: Manifest, spans: Collection[Span]) -> bool:
    return any(
        since < manifest.window.end and manifest.window.start < until for since, until in spans
    )


def _record(
    archive: Archive,
    monitor: str,
    earlier: Sequence[Signed[Pruning]],
    digests: list[str],
    signer: Signer,
) -> None:
    previous = earlier[-1].digest if earlier else None
    record = Pruning(
        monitor=monitor,
        number=len(earlier),
        previous=previous,
        pruned_at=datetime.now(UTC),
        manifests=digests,
    )
    if not archive.store.create(paths.pruning(monitor, record.number), sign(record, signer).data):
        raise Unavailable(f"another `driftseal prune` is at work on {monitor}")
