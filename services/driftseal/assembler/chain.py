"""A monitor's manifests so far, as far as the next one needs them."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from driftseal.contracts.time import to_instant
from driftseal.contracts.windows import Counts
from driftseal.infra.evidence import Signed
from driftseal.infra.evidence.documents import Manifest
from driftseal.rows.repeats import REUSED_ID

UNREADABLE = (
    "unreadable"  # the reason for rows that were accepted, and then lost or changed in the store
)


class Fates(NamedTuple):
    """What became of accepted rows."""

    stored: int = 0
    duplicate: int = 0
    unreadable: int = 0
    reused_id: int = 0

    @classmethod
    def of(cls, counts: Counts) -> Self:
        return cls(
            counts.stored,
            counts.duplicate,
            counts.rejected.get(UNREADABLE, 0),
            counts.rejected.get(REUSED_ID, 0),
        )

    def counts(self) -> Counts:
        rejected = +Counter({UNREADABLE: self.unreadable, REUSED_ID: self.reused_id})
        return Counts(
            received=sum(self), stored=self.stored, duplicate=self.duplicate, rejected=rejected
        )


class Link(NamedTuple):
    sequence: int
    digest: str
    fates: Fates


@dataclass(slots=True)
class Chain:
    length: int = 0
    head: str | None = None
    links: dict[int, Link] = field(
        default_factory=dict
    )  # each window's newest manifest, by its start
    fates: Fates = field(default_factory=Fates)

    def extend(self, signed: Signed[Manifest]) -> None:
        start, fates = to_instant(signed.document.window.start), Fates.of(signed.document.counts)
        before = self.links[start].fates if start in self.links else Fates()
        self.fates = Fates(
            *(
                total + now - then
                for total, now, then in zip(self.fates, fates, before, strict=True)
            )
        )
        self.links[start] = Link(self.length, signed.digest, fates)
        self.length, self.head = self.length + 1, signed.digest

    def forget(self, amendable: Collection[int]) -> None:
        self.links = {start: link for start, link in self.links.items() if start in amendable}
