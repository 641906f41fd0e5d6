"""The signed records of what was deleted on purpose: prunings, and retention's summary."""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime
from operator import attrgetter
from typing import Self

from driftseal.contracts.errors import BadEvidence
from driftseal.infra.evidence import paths
from driftseal.infra.evidence.archive import Archive
from driftseal.infra.evidence.documents import Manifest, Pruning, Summary
from driftseal.infra.evidence.signing import Signed


class Deletions:
    """What one monitor's evidence may lack."""

    def __init__(
        self, records: Sequence[Signed[Pruning]] = (), summary: Signed[Summary] | None = None
    ) -> None:
        self.records = records
        self.summary = summary
        self.stretches = summary.document.stretches if summary else []
        self._periods = summary.document.without_rows if summary else []
        self._pruned = {digest for record in records for digest in record.document.manifests}

    @classmethod
    def read(cls, archive: Archive, monitor: str) -> Self:
        """Raises `BadEvidence` if a record does not verify."""
        return cls(prunings(archive, monitor), newest_summary(archive, monitor))

    def is_folded(self, sequence: int) -> bool:
        """Whether the summary stands for this manifest and its verdict."""
        place = bisect_right(self.stretches, sequence, key=attrgetter("first"))
        return place > 0 and sequence <= self.stretches[place - 1].last

    def is_without_rows(self, start: datetime) -> bool:
        """Whether the summary says that the rows of the window which began then are gone."""
        place = bisect_right(self._periods, start, key=attrgetter("since"))
        return place > 0 and start < self._periods[place - 1].until

    def has_passed(self, start: datetime) -> bool:
        """Whether retention has reached the window which began then, though it may have kept it."""
        return bool(self._periods) and start < self._periods[-1].until

    def has_lost_rows(self, manifest: Signed[Manifest]) -> bool:
        if manifest.digest in self._pruned:
            return True
        document = manifest.document
        return bool(document.files) and self.is_without_rows(document.window.start)

    def files(self) -> list[str]:
        """The paths of these records."""
        records = [signed.document for signed in self.records]
        found = [paths.pruning(record.monitor, record.number) for record in records]
        if self.summary:
            summary = self.summary.document
            found.append(paths.summary(summary.monitor, summary.number))
        return found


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


def newest_summary_number(archive: Archive, monitor: str) -> int | None:
    return max(archive.numbers(paths.summaries(monitor)), default=None)


def newest_summary(archive: Archive, monitor: str) -> Signed[Summary] | None:
    """It says all that the earlier ones did. Raises `BadEvidence` if it does not verify."""
    number = newest_summary_number(archive, monitor)
    if number is None:
        return None
    path = paths.summary(monitor, number)
    try:
        signed = archive.get(path, Summary)
    except BadEvidence:
        if newest_summary_number(archive, monitor) == number:
            raise
        return newest_summary(archive, monitor)  # a later one has just replaced it
    if (signed.document.monitor, signed.document.number) != (monitor, number):
        raise BadEvidence(f"{path} was signed for another monitor or number")
    return signed
