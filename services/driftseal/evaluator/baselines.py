"""Verified baselines, kept ready within a bound on memory."""

import random
from typing import NamedTuple

from driftseal.contracts.errors import BadEvidence
from driftseal.infra.evidence import Archive
from driftseal.policy.suite import Suite

_CACHE_BYTES = 1024 * 2**20
_BYTES_PER_RAW_BYTE = 4  # rows, their segments, and sorted copies of both
_FIXED_BYTES = 64 * 2**10


class _CachedSuite(NamedTuple):
    suite: Suite
    size: int  # an estimate, in bytes


class Baselines:
    """`capacity` is in bytes."""

    def __init__(self, archive: Archive, capacity: int = _CACHE_BYTES) -> None:
        self._archive = archive
        self._free_bytes = capacity
        self._cache: dict[tuple[str, str], _CachedSuite] = {}
        self._random = random.Random(0)

    def suite(self, monitor: str, policy_digest: str) -> Suite:
        """The policy's checks, on its baseline. Raises `BadEvidence` if either does not verify."""
        key = (monitor, policy_digest)
        if key not in self._cache:
            self._cache[key] = self._load(monitor, policy_digest)
            self._free_bytes -= self._cache[key].size
        return self._cache[key].suite

    def _load(self, monitor: str, policy_digest: str) -> _CachedSuite:
        published = self._archive.policy(monitor, policy_digest).document
        if published.policy.monitor != monitor:
            raise BadEvidence("the policy was signed for another monitor")
        rows, prepared = self._archive.baseline(monitor, published.baseline)
        prepared_bytes = sum(array.nbytes for array in prepared.values())
        size = _FIXED_BYTES + _BYTES_PER_RAW_BYTE * rows.nbytes + prepared_bytes
        self._make_room(size)
        return _CachedSuite(Suite(published.policy, rows, prepared), size)

    def _make_room(self, size: int) -> None:
        """Evicts at random. Monitors come in turn, so the least recently used is needed next."""
        while self._cache and self._free_bytes < size:
            evicted = self._random.choice(list(self._cache))
            self._free_bytes += self._cache.pop(evicted).size
