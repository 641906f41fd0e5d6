"""The part of a monitor's chain to audit, with digests from outside the store to check it by."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Row

from driftseal.infra.evidence import Archive, paths


@dataclass(frozen=True)
class ChainSpan:
    monitor: str
    first: int = 0  # a sequence number

    crosscheck: str | None = None
    """Where the digests below come from, as messages name it."""
    manifests: Mapping[int, str] = field(default_factory=dict)  # digests by sequence number
    verdicts: Mapping[int, str] = field(default_factory=dict)
    rows: Mapping[str, Row[Any]] = field(default_factory=dict)  # the database's, by digest
    policy: str | None = None  # the digest of the newest
    expects_all: bool = False
    """Whether the crosscheck should come to hold every document, so that a gap in it counts."""
    has_rows: bool = True
    """False for a bundle that holds only the signed documents."""

    def sequences(self, archive: Archive) -> list[int]:
        """Every sequence number that the store or the crosscheck knows, from `first`.

        A bundle may hold earlier documents, which only its first windows' replays read.
        """
        known = {*self.manifests, *self.verdicts}
        known.update(archive.numbers(paths.manifests(self.monitor)))
        known.update(archive.numbers(paths.verdicts(self.monitor)))
        return sorted(sequence for sequence in known if sequence >= self.first)
