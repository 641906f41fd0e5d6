"""The sequence numbers that a producer used but that have not come."""

from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
from pydantic import GetPydanticSchema
from pydantic_core import core_schema

from driftseal.assembler.machine.events import Heartbeat, Integers
from driftseal.contracts.time import FOREVER, NEVER

_FIRST, _LAST, _EARLIEST, _LATEST = range(4)
_MOST_RUNS = 10_000


def _runs(rows: Any = ()) -> Integers:
    return np.array(rows, np.int64).reshape(-1, 4)


_AS_LISTS = core_schema.plain_serializer_function_ser_schema(np.ndarray.tolist)
_CHECKPOINTED = GetPydanticSchema(
    lambda *_: core_schema.no_info_plain_validator_function(_runs, serialization=_AS_LISTS)
)


@dataclass(slots=True)
class Gaps:
    """Runs of numbers in ascending order, each with the span of event time that its rows can have had."""

    runs: Annotated[Integers, _CHECKPOINTED] = field(default_factory=_runs)
    # Past a limit the oldest runs merge into one count and span, which late rows no longer reduce.
    merged: int = 0
    merged_span: tuple[int, int] = (FOREVER, NEVER)

    def __bool__(self) -> bool:
        return bool(len(self.runs) or self.merged)

    def within(self, start: int = NEVER, end: int = FOREVER) -> int:
        """How many of the missing rows can belong to this span."""
        if not self:
            return 0
        runs = self.runs[(self.runs[:, _EARLIEST] < end) & (self.runs[:, _LATEST] >= start)]
        return _size(runs) + (self.merged if self.merged_span[0] < end and self.merged_span[1] >= start else 0)

    def reaches(self, sequence: int) -> bool:
        """Whether this number or a later one is missing."""
        return bool(len(self.runs) and self.runs[-1, _LAST] >= sequence)

    def open(self, first: Any, last: Any, one_bound: Any, other_bound: Any, slack: int = 0) -> None:
        bounds = np.minimum(one_bound, other_bound) - slack, np.maximum(one_bound, other_bound) + slack
        runs = np.vstack([self.runs, np.column_stack([first, last, *bounds])])
        oldest, self.runs = runs[:-_MOST_RUNS], runs[-_MOST_RUNS:]
        if len(oldest):
            self.merge(_size(oldest), int(oldest[:, _EARLIEST].min()), int(oldest[:, _LATEST].max()))

    def merge(self, count: int, earliest: int, latest: int) -> None:
        self.merged += count
        self.merged_span = min(self.merged_span[0], earliest), max(self.merged_span[1], latest)

    def fill(self, sequences: Integers) -> None:
        """Takes out numbers that came after all. They are distinct and ascending; repeats match no run."""
        runs = self.runs
        if not len(runs):
            return
        at = runs[:, _FIRST].searchsorted(sequences, "right") - 1
        found = sequences[(at >= 0) & (sequences <= runs[at, _LAST])]
        first, last = np.sort(np.append(runs[:, _FIRST], found + 1)), np.sort(np.append(runs[:, _LAST], found - 1))
        first, last = first[first <= last], last[first <= last]
        self.runs = runs[runs[:, _FIRST].searchsorted(first, "right") - 1]
        self.runs[:, _FIRST], self.runs[:, _LAST] = first, last

    def settle(self, beat: Heartbeat, settled: int, ceiling: int) -> None:
        """Replaces the guess made from a run's neighbours with what a heartbeat states of numbers from `settled` on."""
        runs = self.runs
        earliest = NEVER if beat.earliest is None else min(beat.earliest, ceiling)
        latest = ceiling if beat.latest is None else min(beat.latest, ceiling)
        touched = (runs[:, _LAST] >= settled) & (runs[:, _FIRST] < beat.numbered)
        stated = touched & (runs[:, _FIRST] >= beat.since) & (runs[:, _LAST] < beat.numbered)
        if beat.ordered:  # the neighbours are true bounds too
            runs[stated, _EARLIEST:] = runs[stated, _EARLIEST:].clip(earliest, latest)
            return
        runs[stated, _EARLIEST:] = earliest, latest
        partly = touched & ~stated
        runs[partly, _EARLIEST] = runs[partly, _EARLIEST].clip(max=earliest)
        runs[partly, _LATEST] = runs[partly, _LATEST].clip(min=latest)
        if beat.since > settled:  # a heartbeat is missing, so nothing bounds its rows
            runs[touched & (runs[:, _FIRST] < beat.since), _EARLIEST:] = NEVER, ceiling

    def unbound(self, settled: int, latest: int) -> None:
        """No heartbeat will come for the numbers from `settled` on, and their neighbours say nothing of them."""
        unsettled = self.runs[:, _LAST] >= settled
        self.runs[unsettled, _EARLIEST] = NEVER
        self.runs[unsettled, _LATEST] = self.runs[unsettled, _LATEST].clip(min=latest)

    def forget(self, before: int, guessed_from: int) -> int:
        """Drops what is known to be too old for any window, and returns how many rows that was."""
        total = self.within()
        self.runs = self.runs[(self.runs[:, _LATEST] >= before) | (self.runs[:, _LAST] >= guessed_from)]
        if self.merged_span[1] < before:
            self.merged, self.merged_span = 0, (FOREVER, NEVER)
        return total - self.within()


def _size(runs: Integers) -> int:
    return int((runs[:, _LAST] - runs[:, _FIRST]).sum()) + len(runs)
