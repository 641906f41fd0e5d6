"""The log cut into runs of records. The cuts depend on the records alone, never on how a poll delivered them."""

from collections.abc import Iterator, Sized
from dataclasses import dataclass, field

import numpy as np

from driftseal.assembler.machine import TICK_INTERVAL
from driftseal.assembler.machine.events import Integers
from driftseal.contracts.avro import TICK
from driftseal.infra.broker import Batch

# Short runs close windows sooner. But each costs some work for every monitor, so with more of them runs grow.
_RECORDS_PER_MONITOR, _LEAST_RECORD_LIMIT, _MOST_RECORD_LIMIT = 100, 5_000, 60_000
_MOST_BYTES = 32 * 2**20


@dataclass
class Run:
    time: int = 0  # of its last record
    deleted: int = 0
    size: int = 0
    offsets: list[Integers] = field(default_factory=list)
    sizes: list[Integers] = field(default_factory=list)
    keys: list[bytes | None] = field(default_factory=list)
    values: list[bytes] = field(default_factory=list)


class Cutter:
    """A run ends with a tick, at a size limit, or before a record from another tick interval."""

    def __init__(self, monitors: Sized) -> None:
        """`monitors` is the state machine's own, and each run is applied to it before the next is asked for."""
        self._monitors, self._run = monitors, Run()

    @property
    def _record_limit(self) -> int:
        return min(
            max(_RECORDS_PER_MONITOR * len(self._monitors), _LEAST_RECORD_LIMIT), _MOST_RECORD_LIMIT
        )

    @property
    def waiting(self) -> bool:
        return bool(self._run.values)

    def feed(self, batch: Batch) -> Iterator[Run]:
        sizes = np.fromiter(map(len, batch.values), np.int64, len(batch.values))
        intervals = batch.times // TICK_INTERVAL
        if self.waiting and (batch.deleted or intervals[0] != self._run.time // TICK_INTERVAL):
            yield self._take()
        self._run.deleted += batch.deleted
        ends = set((np.flatnonzero(intervals[1:] != intervals[:-1]) + 1).tolist())
        ends.update(
            at + 1 for at in np.flatnonzero(sizes == len(TICK)).tolist() if batch.values[at] == TICK
        )
        start = 0
        for end in sorted(ends | {len(sizes)}):
            while start < end:
                start = self._extend(batch, sizes, start, end)
                full = len(self._run.values) == self._record_limit or self._run.size >= _MOST_BYTES
                if full or start in ends:
                    yield self._take()

    def _extend(self, batch: Batch, sizes: Integers, start: int, end: int) -> int:
        run = self._run
        totals = sizes[start:end].cumsum()
        room = min(
            int(totals.searchsorted(_MOST_BYTES - run.size)) + 1,
            self._record_limit - len(run.values),
        )
        taken = slice(start, min(end, start + room))
        run.offsets.append(batch.offsets[taken])
        run.sizes.append(sizes[taken])
        run.keys += batch.keys[taken]
        run.values += batch.values[taken]
        run.size += int(totals[taken.stop - start - 1])
        run.time = int(batch.times[taken.stop - 1])
        return int(taken.stop)

    def _take(self) -> Run:
        run, self._run = self._run, Run()
        return run
