"""A monitor's manifests so far, as far as the next one needs them."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from driftseal.contracts.time import to_instant
from driftseal.contracts.windows import Counts
from driftseal.infra.evidence import Signed
from driftseal.infra.evidence.documents import Manifest
from driftseal.rows.repeats import REUSED_ID

# The reason for rows that were accepted, and then lost or changed in the store.
UNREADABLE = "unreadable"


class Outcomes(NamedTuple):
    """What became of accepted rows when they were sealed."""

    stored: int = 0
    duplicate: int = 0
    unreadable: int = 0
    reused_id: int = 0

    @classmethod
    def of(cls, counts: Counts) -> Self:
        return cls(
            stored=counts.stored,
            duplicate=counts.duplicate,
            unreadable=counts.rejected.get(UNREADABLE, 0),
            reused_id=counts.rejected.get(REUSED_ID, 0),
        )

    def counts(self) -> Counts:
        by_reason = {UNREADABLE: self.unreadable, REUSED_ID: self.reused_id}
        rejected = {reason: count for reason, count in by_reason.items() if count > 0}
        return Counts(
            received=sum(self), stored=self.stored, duplicate=self.duplicate, rejected=rejected
        )


class Link(NamedTuple):
    """One manifest's place in the chain."""

    sequence: int
    digest: str
    outcomes: Outcomes


@dataclass(slots=True)
class Chain:
    length: int = 0
    head: str | None = None  # the digest of the newest manifest
    links: dict[int, Link] = field(default_factory=dict)  # each window's newest, by its start
    outcomes: Outcomes = field(default_factory=Outcomes)  # of all windows

    def extend(self, signed: Signed[Manifest]) -> None:
        """A revision's counts replace those of the one before it."""
        start = to_instant(signed.document.window.start)
        added = Outcomes.of(signed.document.counts)
        replaced = self.links[start].outcomes if start in self.links else Outcomes()
        columns = zip(self.outcomes, added, replaced, strict=True)
        self.outcomes = Outcomes._make(total + new - old for total, new, old in columns)
        self.links[start] = Link(self.length, signed.digest, added)
        self.length += 1
        self.head = signed.digest

    def forget(self, amendable: Collection[int]) -> None:
        """Keeps only the links of the windows with these starts."""
        self.links = {start: link for start, link in self.links.items() if start in amendable}
