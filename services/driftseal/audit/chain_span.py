"""The part of a monitor's chain to audit, with digests from outside the store to check it by."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import Any

from sqlalchemy import Row

from driftseal.infra.database.summaries import SummaryLink
from driftseal.infra.evidence import Archive, paths
from driftseal.infra.evidence.deletions import Deletions


@dataclass(frozen=True)
class ChainSpan:
    monitor: str
    first: int = 0  # a sequence number
    is_whole: bool = True  # false for a bundle

    crosscheck: str | None = None
    """Where the digests below come from, as messages name it."""
    manifests: Mapping[int, str] = field(default_factory=dict)  # digests by sequence number
    verdicts: Mapping[int, str] = field(default_factory=dict)
    rows: Mapping[str, Row[Any]] = field(default_factory=dict)  # the database's, by digest
    policy: str | None = None  # the digest of the newest
    summary: SummaryLink = field(default_factory=SummaryLink)
    expects_all: bool = False
    """Whether the crosscheck should come to hold every document, so that a gap in it counts."""
    has_rows: bool = True
    """False for a bundle that holds only the signed documents."""

    def sequences(self, archive: Archive, deletions: Deletions) -> list[int]:
        """Those that the store or the crosscheck knows, from `first`, unless they are folded.

        A bundle may hold earlier documents, which only its first windows' replays read.
        """
        known = {*self.manifests, *self.verdicts}
        known.update(archive.numbers(paths.manifests(self.monitor)))
        known.update(archive.numbers(paths.verdicts(self.monitor)))
        wanted = (sequence for sequence in known if sequence >= self.first)
        return sorted(filterfalse(deletions.is_folded, wanted))
