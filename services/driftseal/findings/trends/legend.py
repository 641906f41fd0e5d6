"""What the numbers of a trend stand for."""

import json
import zlib
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

from driftseal.findings.trends.bins import Bins

_ID_BYTES = 8


class CheckedFeature(NamedTuple):
    """One feature of one check."""

    check: str
    feature: str


@dataclass(frozen=True, eq=False)
class Legend:
    """A trend has states for each of the subjects, and counts for each that has bins."""

    policy: str  # its digest
    subjects: dict[CheckedFeature, Bins | None]

    @classmethod
    def unpacked(cls, content: bytes) -> Self:
        policy, entries = json.loads(zlib.decompress(content))
        subjects = {
            CheckedFeature(*subject): Bins(*map(tuple, bins)) if bins else None
            for subject, bins in entries
        }
        return cls(policy, subjects)

    def packed(self) -> bytes:
        return zlib.compress(self._json)

    @cached_property
    def id(self) -> int:
        return int.from_bytes(sha256(self._json).digest()[:_ID_BYTES], signed=True)

    @cached_property
    def places(self) -> dict[CheckedFeature, slice]:
        """Where each subject's bins lie among a trend's counts."""
        sizes = {subject: len(bins.baseline) for subject, bins in self.subjects.items() if bins}
        bounds = pairwise(accumulate(sizes.values(), initial=0))
        return {subject: slice(*ends) for subject, ends in zip(sizes, bounds, strict=True)}

    @cached_property
    def bin_count(self) -> int:
        return max((place.stop for place in self.places.values()), default=0)

    @cached_property
    def _json(self) -> bytes:
        return json.dumps([self.policy, list(self.subjects.items())]).encode()
