"""The windows that were polled and are not yet published, and how far each partition is done."""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice, takewhile
from typing import Literal

from driftseal.evaluator.setbacks import Setbacks
from driftseal.infra.evidence import Signed
from driftseal.infra.evidence.documents import Manifest
from driftseal.rows.id_sample import LEAST_ROW_BYTES

Size = Literal["small", "medium", "large"]

_MOST_SMALL_BYTES = 2 * 2**20
_WINDOWS_PER_RUN = 16  # if they are small. Their verdicts are published when the run ends.


def _size(manifest: Manifest) -> Size:
    """The assembler begins another file after about 32 MiB of rows."""
    if len(manifest.files) > 1:
        return "large"
    stored_bytes = sum(file.size for file in manifest.files)
    is_small = max(stored_bytes, LEAST_ROW_BYTES * manifest.counts.stored) <= _MOST_SMALL_BYTES
    return "small" if is_small else "medium"


@dataclass(eq=False)
class _Partition:
    """For as long as this reader has it."""

    # By offset. Missed windows share one, and after a rebalance a record may come again.
    unfinished: Counter[int] = field(default_factory=Counter)
    read_until: int = 0
    committed: int | None = None


@dataclass(frozen=True)
class QueuedWindow:
    manifest: Signed[Manifest]
    size: Size
    partition: _Partition
    offset: int


def _entry(manifest: Signed[Manifest], partition: _Partition, offset: int) -> QueuedWindow:
    """It holds back the partition's commits until it is finished."""
    partition.unfinished[offset] += 1
    return QueuedWindow(manifest, _size(manifest.document), partition, offset)


@dataclass(frozen=True)
class WindowRun:
    """Some of one monitor's windows, in order, all of one size."""

    monitor: str
    entries: list[QueuedWindow]

    @property
    def size(self) -> Size:
        return self.entries[0].size


def _run_length(entries: Iterable[QueuedWindow]) -> int:
    small = takewhile(lambda entry: entry.size == "small", islice(entries, _WINDOWS_PER_RUN))
    return max(1, len(list(small)))


class WindowBacklog:
    """A monitor has one run at a time, since each verdict carries the memory for the next."""

    def __init__(self) -> None:
        self._partitions: defaultdict[int, _Partition] = defaultdict(_Partition)
        self._waiting: defaultdict[str, deque[QueuedWindow]] = defaultdict(deque)  # by monitor
        self._running: set[str] = set()
        self.setbacks = Setbacks()

    def __len__(self) -> int:
        return sum(len(partition.unfinished) for partition in self._partitions.values())

    def add(self, number: int, offset: int, manifest: Signed[Manifest] | None) -> None:
        """`manifest` is None for a record that needs no work."""
        partition = self._partitions[number]
        partition.read_until = offset + 1
        if manifest:
            entry = _entry(manifest, partition, offset)
            self._waiting[manifest.document.window.monitor].append(entry)

    def keep_only(self, numbers: Collection[int]) -> None:
        """Leaves the windows of all other partitions to their new readers."""
        lost = self._partitions.keys() - numbers
        for number in lost:
            del self._partitions[number]
        if lost:
            for monitor, entries in self._waiting.items():
                self._waiting[monitor] = deque(filter(self._is_own, entries))

    def _is_own(self, entry: QueuedWindow) -> bool:
        return entry.partition in self._partitions.values()

    def next_runs(self) -> Iterator[WindowRun]:
        """One for each monitor that has windows waiting, and no run."""
        for monitor in [each for each in self._waiting if each not in self._running]:
            entries = self._waiting[monitor]
            if not entries:
                del self._waiting[monitor]
                self.setbacks.clear(monitor)
            elif self.setbacks.may_try(monitor):
                # After a setback one at a time, so that those before the fault are published.
                length = 1 if monitor in self.setbacks else _run_length(entries)
                self._running.add(monitor)
                yield WindowRun(monitor, [entries.popleft() for _ in range(length)])

    def postpone(self, run: WindowRun) -> None:
        """To be made again after a wait."""
        self.setbacks.add(run.monitor)
        self._put_back(run.monitor, run.entries)

    def add_missed(self, run: WindowRun, missed: list[Signed[Manifest]]) -> None:
        """To be made again, with the missed windows before the one that follows them."""
        entries = list(run.entries)
        last = missed[-1].document.sequence
        at = next(at for at, each in enumerate(entries) if each.manifest.document.sequence > last)
        later = entries[at]
        entries[at:at] = [_entry(manifest, later.partition, later.offset) for manifest in missed]
        self._put_back(run.monitor, entries)

    def _put_back(self, monitor: str, entries: list[QueuedWindow]) -> None:
        self._waiting[monitor].extendleft(filter(self._is_own, reversed(entries)))
        self._running.remove(monitor)

    def finish(self, run: WindowRun) -> None:
        """Once the log has its verdicts."""
        self._running.remove(run.monitor)
        self.setbacks.clear(run.monitor)
        for entry in run.entries:
            unfinished = entry.partition.unfinished
            unfinished[entry.offset] -= 1
            if not unfinished[entry.offset]:
                del unfinished[entry.offset]

    def commits(self) -> Iterator[tuple[int, int]]:
        """Each partition whose first unfinished offset has moved, with that offset."""
        for number, partition in self._partitions.items():
            offset = min(partition.unfinished, default=partition.read_until)
            if offset != partition.committed:
                partition.committed = offset
                yield number, offset
