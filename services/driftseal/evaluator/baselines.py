"""Verified baselines, kept ready within a bound on memory."""

import random
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from threading import Lock
from typing import NamedTuple

import pyarrow as pa

from driftseal.checks.check import Arrays
from driftseal.contracts.errors import BadEvidence
from driftseal.infra.evidence import Archive
from driftseal.infra.evidence.documents import PublishedPolicy
from driftseal.policy import Policy
from driftseal.policy.suite import Suite

_CACHE_BYTES = 2 * 2**30
_COPIES_OF_A_COLUMN = 3  # as stored, sorted and coded
_COPIES_OF_VECTORS = 8  # they are also scaled, projected and indexed
_BYTES_PER_COLUMN = 48 * 2**10  # bins and summaries, which outweigh the rows of a small baseline
_LARGE_BYTES = 4 * 2**20  # in the store


class _CachedSuite(NamedTuple):
    suite: Suite
    size: int  # an estimate, in bytes


def _bytes_with_copies(column: pa.ChunkedArray) -> int:
    holds_vectors = pa.types.is_large_binary(column.type)
    copies = _COPIES_OF_VECTORS if holds_vectors else _COPIES_OF_A_COLUMN
    return int(copies * column.nbytes)


def _estimated_bytes(policy: Policy, rows: pa.Table, prepared: Arrays) -> int:
    """Of a suite that has judged windows. Each column that names segments copies the rows."""
    row_bytes = sum(map(_bytes_with_copies, rows.columns)) * (1 + len(policy.segments))
    prepared_bytes = sum(array.nbytes for array in prepared.values())
    return int(row_bytes + prepared_bytes + _BYTES_PER_COLUMN * rows.num_columns)


class Baselines:
    """Threads may call it at once, each for another monitor."""

    def __init__(
        self,
        archive: Archive,
        capacity: int = _CACHE_BYTES,
        one_at_a_time: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        """`capacity` is in bytes. Each large baseline is loaded within `one_at_a_time`."""
        self._archive = archive
        self._one_at_a_time = one_at_a_time
        self._changing = Lock()
        self._free_bytes = capacity
        self._cache: dict[tuple[str, str], _CachedSuite] = {}
        self._random = random.Random(0)

    def suite(self, monitor: str, policy_digest: str) -> Suite:
        """The policy's checks, on its baseline. Raises `BadEvidence` if either does not verify."""
        cached = self._cache.get((monitor, policy_digest))
        if cached is None:
            cached = self._load(monitor, policy_digest)
            self._make_room(cached.size)  # other threads may have taken it meanwhile
            with self._changing:
                self._cache[monitor, policy_digest] = cached
                self._free_bytes -= cached.size
        return cached.suite

    def _load(self, monitor: str, policy_digest: str) -> _CachedSuite:
        published = self._archive.policy(monitor, policy_digest).document
        if published.policy.monitor != monitor:
            raise BadEvidence("the policy was signed for another monitor")
        record = self._archive.baseline_record(monitor, published.baseline)
        is_large = record.rows.size + record.prepared.size > _LARGE_BYTES
        with self._one_at_a_time() if is_large else nullcontext():
            return self._build(monitor, published)

    def _build(self, monitor: str, published: PublishedPolicy) -> _CachedSuite:
        rows, prepared = self._archive.baseline(monitor, published.baseline)
        size = _estimated_bytes(published.policy, rows, prepared)
        self._make_room(size)
        return _CachedSuite(Suite(published.policy, rows, prepared), size)

    def _make_room(self, size: int) -> None:
        """Evicts at random. Monitors come in turn, so the least recently used is needed next."""
        with self._changing:
            while self._cache and self._free_bytes < size:
                evicted = self._random.choice(list(self._cache))
                self._free_bytes += self._cache.pop(evicted).size
