"""Verified baselines, kept ready within a bound on memory."""

import random

from driftseal.contracts.errors import BadEvidence
from driftseal.infra.evidence import Archive
from driftseal.policy.suite import Suite

_CACHE_BYTES = 1024 * 2**20
_BYTES_PER_RAW_BYTE = 4  # rows, their segments, and sorted copies of both
_FIXED_BYTES = 64 * 2**10


class Baselines:
    def __init__(self, archive: Archive, capacity: int = _CACHE_BYTES) -> None:
        self._archive, self._room = archive, capacity
        self._ready: dict[tuple[str, str], tuple[Suite, int]] = {}
        self._random = random.Random(0)

    def suite(self, monitor: str, policy_digest: str) -> Suite:
        key = monitor, policy_digest
        if key not in self._ready:
            published = self._archive.policy(monitor, policy_digest).document
            if published.policy.monitor != monitor:
                raise BadEvidence("the policy was signed for another monitor")
            rows, prepared = self._archive.baseline(monitor, published.baseline)
            size = (
                _FIXED_BYTES
                + _BYTES_PER_RAW_BYTE * rows.nbytes
                + sum(array.nbytes for array in prepared.values())
            )
            # Monitors come round in turn, so the one used longest ago is the one needed next.
            while self._ready and self._room < size:
                self._room += self._ready.pop(self._random.choice(list(self._ready)))[1]
            self._ready[key] = Suite(published.policy, rows, prepared), size
            self._room -= size
        return self._ready[key][0]
