"""Deletes from the store what a signed record covers. It can always be run again."""

from bisect import bisect_right
from collections.abc import Callable, Collection

from driftseal.infra.evidence import Archive, Signed, paths
from driftseal.infra.evidence.deletions import Deletions
from driftseal.infra.evidence.documents import Summary
from driftseal.infra.evidence.overlap import overlapped


def row_files(archive: Archive, monitor: str, has_prefix: Callable[[str], bool]) -> list[str]:
    """Found by name, so that files which a crash left and no manifest lists are among them."""
    folder = paths.window_rows(monitor)
    files = []
    for name in archive.store.names(folder):
        start, dash, _ = name.partition("-")
        if has_prefix(start + dash):
            files.append(f"{folder}/{name}")
    return files


def covered_files(archive: Archive, signed: Signed[Summary]) -> list[str]:
    """Those that the store still has, with the summaries that this one replaces."""
    summary = signed.document
    monitor = summary.monitor
    deletions = Deletions(summary=signed)
    edges = [
        paths.rows_prefix(edge)
        for period in summary.without_rows
        for edge in (period.since, period.until)
    ]

    def is_in_a_period(prefix: str) -> bool:
        return bisect_right(edges, prefix) % 2 == 1  # after a start, and before its end

    files = row_files(archive, monitor, is_in_a_period)
    for folder, path in ((paths.verdicts, paths.verdict), (paths.manifests, paths.manifest)):
        folded = filter(deletions.is_folded, archive.numbers(folder(monitor)))
        files += [path(monitor, sequence) for sequence in folded]
    numbers = archive.numbers(paths.summaries(monitor))
    return files + [paths.summary(monitor, each) for each in numbers if each < summary.number]


def erase(archive: Archive, files: Collection[str]) -> int:
    """Returns how many the store would not delete yet. A later run tries them again."""
    return overlapped(archive.store, archive.store.erase, files).count(False)
