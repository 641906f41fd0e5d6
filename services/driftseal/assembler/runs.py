"""Cuts the log into runs. The cuts depend on the records alone, never on how polls return them."""

from collections.abc import Iterator, Sized
from dataclasses import dataclass, field

import numpy as np

from driftseal.assembler.machine import TICK_INTERVAL
from driftseal.assembler.machine.events import Integers
from driftseal.contracts.avro import TICK
from driftseal.contracts.time import SECOND
from driftseal.infra.broker import Batch
from driftseal.rows.batches.reading import claimed_rows
from driftseal.rows.records import is_batch

# Short runs close windows sooner. But a run costs some work for each monitor, so the limit on its
# records grows with their number.
_RECORDS_PER_MONITOR = 100
_LEAST_RECORD_LIMIT = 5_000
_MOST_RECORD_LIMIT = 60_000
_MOST_BYTES = 32 * 2**20

# The rows of batch records count towards that limit too, once the run has lasted this long.
_LEAST_BATCH_RUN = SECOND // 10
_LEAST_BATCH_BYTES = 1_024  # smaller records are not worth a look


@dataclass
class Run:
    """Consecutive records that the state machine takes as one step."""

    began: int = 0  # the time of its first record
    time: int = 0  # of its last record
    deleted: int = 0  # offsets just before it that retention took unread
    size: int = 0  # in bytes
    batch_rows: int = 0
    offsets: list[Integers] = field(default_factory=list)
    sizes: list[Integers] = field(default_factory=list)
    keys: list[bytes | None] = field(default_factory=list)
    values: list[bytes] = field(default_factory=list)


class Cutter:
    """A run ends with a tick, at a size limit, or before a record from another tick interval."""

    def __init__(self, monitors: Sized) -> None:
        """`monitors` is the state machine's own. Apply each run before asking for the next."""
        self._monitors = monitors
        self._run = Run()

    @property
    def _record_limit(self) -> int:
        wanted = _RECORDS_PER_MONITOR * len(self._monitors)
        return min(max(wanted, _LEAST_RECORD_LIMIT), _MOST_RECORD_LIMIT)

    @property
    def waiting(self) -> bool:
        """Whether it holds records of a run that has not ended."""
        return bool(self._run.values)

    def feed(self, batch: Batch) -> Iterator[Run]:
        """The runs that this batch completes."""
        sizes = np.fromiter(map(len, batch.values), np.int64, len(batch.values))
        intervals = batch.times // TICK_INTERVAL
        is_new_interval = intervals[0] != self._run.time // TICK_INTERVAL
        if self.waiting and (batch.deleted or is_new_interval):
            yield self._take()
        self._run.deleted += batch.deleted
        cuts = _cuts(batch, sizes, intervals)
        batch_rows = _batch_rows(batch, sizes)
        start = 0
        for end in sorted({*cuts, *batch_rows, len(sizes)}):
            while start < end:
                start = self._extend(batch, sizes, start, end)
                self._run.batch_rows += batch_rows.get(start, 0)
                has_enough_rows = start in batch_rows and self._has_enough_rows()
                if self._is_full() or has_enough_rows or start in cuts:
                    yield self._take()

    def _is_full(self) -> bool:
        return len(self._run.values) == self._record_limit or self._run.size >= _MOST_BYTES

    def _has_enough_rows(self) -> bool:
        run = self._run
        return run.batch_rows >= self._record_limit and run.time - run.began >= _LEAST_BATCH_RUN

    def _extend(self, batch: Batch, sizes: Integers, start: int, end: int) -> int:
        """Adds as many of these records as fit. Returns the position after the last."""
        run = self._run
        running_sizes = sizes[start:end].cumsum()
        room_by_size = int(running_sizes.searchsorted(_MOST_BYTES - run.size)) + 1
        room_by_count = self._record_limit - len(run.values)
        count = min(end - start, room_by_size, room_by_count)
        stop = start + count
        if not run.values:
            run.began = int(batch.times[start])
        run.offsets.append(batch.offsets[start:stop])
        run.sizes.append(sizes[start:stop])
        run.keys += batch.keys[start:stop]
        run.values += batch.values[start:stop]
        run.size += int(running_sizes[count - 1])
        run.time = int(batch.times[stop - 1])
        return stop

    def _take(self) -> Run:
        run = self._run
        self._run = Run()
        return run


def _cuts(batch: Batch, sizes: Integers, intervals: Integers) -> set[int]:
    """The positions that follow a tick, or begin another tick interval."""
    interval_starts = np.flatnonzero(intervals[1:] != intervals[:-1]) + 1
    possible_ticks = np.flatnonzero(sizes == len(TICK)).tolist()
    after_ticks = [at + 1 for at in possible_ticks if batch.values[at] == TICK]
    return {*interval_starts.tolist(), *after_ticks}


def _batch_rows(batch: Batch, sizes: Integers) -> dict[int, int]:
    """The rows of each batch record, by the position that follows it."""
    large = np.flatnonzero(sizes >= _LEAST_BATCH_BYTES).tolist()
    return {at + 1: claimed_rows(batch.values[at]) for at in large if is_batch(batch.values[at])}
