"""The sequence numbers that a producer used but that have not come."""

from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import GetPydanticSchema
from pydantic_core import core_schema

from driftseal.assembler.machine.events import Integers, ProducerHeartbeat
from driftseal.contracts.time import FOREVER, NEVER

# A gap's columns: its first and last number, the least and greatest event time that its rows can
# have had, and whether a window that can no longer be amended has counted it.
_FIRST, _LAST, _EARLIEST, _LATEST, _COUNTED = range(5)
_SPAN = slice(_EARLIEST, _LATEST + 1)
_MOST_GAPS = 10_000


def _as_table(rows: Any = ()) -> Integers:
    return np.array(rows, np.int64).reshape(-1, 5)


_FROM_LISTS = GetPydanticSchema(lambda *_: core_schema.no_info_plain_validator_function(_as_table))


@dataclass(slots=True)
class Gaps:
    """Runs of missing numbers, in ascending order."""

    runs: Annotated[Integers, _FROM_LISTS] = field(default_factory=_as_table)
    # Past a limit the oldest runs merge into one count and span, which late rows no longer reduce.
    merged: int = 0
    merged_span: tuple[int, int] = (FOREVER, NEVER)
    merged_counted: bool = False

    def __bool__(self) -> bool:
        return bool(len(self.runs) or self.merged)

    def at_most(self, start: int = NEVER, end: int = FOREVER) -> int:
        """How many of the missing rows can belong to this span."""
        if not self:
            return 0
        merged = self.merged if self._merged_overlaps(start, end) else 0
        return _size(self.runs[self._overlapping(start, end)]) + merged

    def at_least(self, start: int, end: int, stated_below: int) -> int:
        """How many must belong to it. Only heartbeats, which cover `stated_below`, are proof."""
        runs = self.runs
        inside = (runs[:, _EARLIEST] >= start) & (runs[:, _LATEST] < end)
        stated = runs[:, _LAST] < stated_below
        return _size(runs[inside & stated & (runs[:, _COUNTED] == 0)])

    def reaches(self, sequence: int) -> bool:
        """Whether this number or a later one is missing."""
        return bool(len(self.runs) and self.runs[-1, _LAST] >= sequence)

    def add(self, first: Any, last: Any, one_time: Any, other_time: Any, slack: int = 0) -> None:
        """Adds one run, or arrays of them, whose rows lie between two event times."""
        earliest = np.minimum(one_time, other_time) - slack
        latest = np.maximum(one_time, other_time) + slack
        added = np.column_stack([first, last, earliest, latest, np.zeros_like(earliest)])
        runs = np.vstack([self.runs, added])
        oldest = runs[:-_MOST_GAPS]
        self.runs = runs[-_MOST_GAPS:]
        if len(oldest):
            span_start = int(oldest[:, _EARLIEST].min())
            span_end = int(oldest[:, _LATEST].max())
            self.merge(_size(oldest), span_start, span_end)

    def merge(self, count: int, earliest: int, latest: int) -> None:
        self.merged += count
        self.merged_span = (min(self.merged_span[0], earliest), max(self.merged_span[1], latest))
        self.merged_counted = False

    def fill(self, sequences: Integers) -> None:
        """Takes out numbers that came after all. They must be distinct and ascending."""
        runs = self.runs
        if not len(runs):
            return
        run_of = runs[:, _FIRST].searchsorted(sequences, "right") - 1
        found = sequences[(run_of >= 0) & (sequences <= runs[run_of, _LAST])]
        # Each number that is found ends one run and starts another. Empty ones are dropped.
        firsts = np.sort(np.append(runs[:, _FIRST], found + 1))
        lasts = np.sort(np.append(runs[:, _LAST], found - 1))
        remain = firsts <= lasts
        self.runs = runs[runs[:, _FIRST].searchsorted(firsts[remain], "right") - 1]
        self.runs[:, _FIRST] = firsts[remain]
        self.runs[:, _LAST] = lasts[remain]

    def settle(self, beat: ProducerHeartbeat, settled: int, ceiling: int) -> None:
        """Replaces the times guessed for numbers from `settled` on with a heartbeat's."""
        runs = self.runs
        earliest = NEVER if beat.earliest is None else min(beat.earliest, ceiling)
        latest = ceiling if beat.latest is None else min(beat.latest, ceiling)
        touched = (runs[:, _LAST] >= settled) & (runs[:, _FIRST] < beat.numbered)
        stated = touched & (runs[:, _FIRST] >= beat.since) & (runs[:, _LAST] < beat.numbered)
        if beat.ordered:  # then the times of a gap's neighbours are true bounds too
            runs[stated, _SPAN] = runs[stated, _SPAN].clip(earliest, latest)
            # The row after its last number is not covered by the promise of order.
            runs[stated & (runs[:, _LAST] == beat.numbered - 1), _LATEST] = latest
            return
        runs[stated, _SPAN] = (earliest, latest)
        partly = touched & ~stated
        runs[partly, _EARLIEST] = runs[partly, _EARLIEST].clip(max=earliest)
        runs[partly, _LATEST] = runs[partly, _LATEST].clip(min=latest)
        if beat.since > settled:  # a heartbeat is missing, so nothing bounds its rows
            runs[touched & (runs[:, _FIRST] < beat.since), _SPAN] = (NEVER, ceiling)

    def void_guesses(self, settled: int, latest: int) -> None:
        """The producer is unordered and gone, so the times guessed from `settled` on are void."""
        guessed = self.runs[:, _LAST] >= settled
        self.runs[guessed, _EARLIEST] = NEVER
        self.runs[guessed, _LATEST] = self.runs[guessed, _LATEST].clip(min=latest)

    def mark_counted(self, start: int, end: int) -> None:
        """The window of this span is final, and has counted the gaps that can belong to it."""
        self.runs[self._overlapping(start, end), _COUNTED] = 1
        if self._merged_overlaps(start, end):
            self.merged_counted = True

    def forget(self, before: int, guessed_from: int) -> tuple[int, int]:
        """Drops the gaps that are known to end before a time.

        Returns how many rows they held, and how many of those no window has counted.
        """
        old = (self.runs[:, _LATEST] < before) & (self.runs[:, _LAST] < guessed_from)
        dropped = _size(self.runs[old])
        uncounted = _size(self.runs[old & (self.runs[:, _COUNTED] == 0)])
        self.runs = self.runs[~old]
        if self.merged_span[1] < before:
            dropped += self.merged
            if not self.merged_counted:
                uncounted += self.merged
            self.merged = 0
            self.merged_span = (FOREVER, NEVER)
        return dropped, uncounted

    def _overlapping(self, start: int, end: int) -> NDArray[np.bool_]:
        return (self.runs[:, _EARLIEST] < end) & (self.runs[:, _LATEST] >= start)

    def _merged_overlaps(self, start: int, end: int) -> bool:
        return self.merged_span[0] < end and self.merged_span[1] >= start


def _size(runs: Integers) -> int:
    return int((runs[:, _LAST] - runs[:, _FIRST]).sum()) + len(runs)
