"""One producer, as the assembler knows it: how far it has come, and which rows are missing."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from driftseal.assembler.machine.events import Integers, Now, ProducerHeartbeat
from driftseal.assembler.machine.gaps import Gaps
from driftseal.contracts.time import FOREVER, NEVER, SECOND
from driftseal.contracts.window_policy import WindowPolicy
from driftseal.contracts.windows import Shortfall

MOST_LOST = 2**50  # sums of these must stay exact in JSON
_HEARTBEAT_SLACK = 2 * SECOND  # a current row is this much older than its heartbeat, at most


@dataclass(slots=True)
class LateStream:
    """A producer's rows that keep coming after their grace, as from a job that runs behind."""

    latest: int  # event time
    heard_at: int
    is_steady: bool  # one late batch is no stream


@dataclass(slots=True)
class ProducerProgress:
    heard_at: int
    state: Literal["live", "closed", "retired"] = "live"
    expected: int = 0  # the next sequence number
    previous_time: int = NEVER  # the event time of the number before it
    gaps: Gaps = field(default_factory=Gaps)
    settled: int | None = None  # the count in its last heartbeat, if it sends any
    first: int = FOREVER  # with `until`, the span of event time in which it took part
    until: int = FOREVER
    passed: int = NEVER  # it has numbered every timely row before this event time
    furthest: int = NEVER  # the greatest time that it has stated, which may be ahead of the log's
    ordered: bool = True
    guessed: int = 0  # rows written off by their neighbours' times, before any heartbeat
    late_stream: LateStream | None = None
    lag: int = 0  # how far its watermark was behind the log's time when it was last heard
    runs: dict[int, int] = field(default_factory=dict)  # a job's first number in each, by start

    @property
    def watermark(self) -> int:
        """Windows that end after this event time wait for the producer."""
        if self.late_stream and self.late_stream.is_steady:
            return min(self.passed, self.late_stream.latest)
        return self.passed

    def receive(self, sequences: Integers, times: Integers, grace: int) -> bool:
        """Notes these rows' numbers. Returns whether that changed what is missing."""
        if sequences[0] == self.expected and (sequences[1:] - sequences[:-1] == 1).all():
            self.expected = int(sequences[-1]) + 1
            self.previous_time = int(times[-1])
            return False
        sequences, positions = np.unique(sequences, return_index=True)
        first_new = int(sequences.searchsorted(self.expected))
        missing_before = self.gaps.at_most()
        self.gaps.fill(sequences[:first_new])
        filled = self.gaps.at_most() < missing_before

        sequences = np.append(self.expected - 1, sequences[first_new:])
        times = np.append(self.previous_time, times[positions[first_new:]])
        jumps = np.flatnonzero(np.diff(sequences) > 1)
        if len(jumps):
            # Without heartbeats, a missing row is taken to be within the grace of its neighbours.
            slack = grace if self.settled is None else 0
            firsts = sequences[jumps] + 1
            lasts = sequences[jumps + 1] - 1
            self.gaps.add(firsts, lasts, times[jumps], times[jumps + 1], slack)
        self.expected = int(sequences[-1]) + 1
        self.previous_time = int(times[-1])
        return filled or len(jumps) > 0

    def hear(self, beat: ProducerHeartbeat, ceiling: int) -> None:
        settled = self.settled or 0
        if beat.numbered > self.expected:
            latest = ceiling if beat.latest is None else min(beat.latest, ceiling)
            self.gaps.add(self.expected, beat.numbered - 1, self.previous_time, latest)
            self.expected = beat.numbered
        if self.gaps and beat.numbered > settled:
            self.gaps.settle(beat, settled, ceiling)
        self.settled = max(settled, beat.numbered)
        if not beat.ordered:
            self.ordered = False

    def follow_late_stream(self, beat: ProducerHeartbeat, rules: WindowPolicy, now: Now) -> None:
        """Makes windows wait for a producer whose newest rows are always late, but not too late."""
        if self.late_stream and now.clock - self.late_stream.heard_at > rules.producer_timeout:
            self.late_stream = None
        if beat.latest is None:
            return
        delay = beat.time - beat.latest
        if rules.grace + _HEARTBEAT_SLACK < delay <= rules.late_limit:
            was_late = self.late_stream is not None
            self.late_stream = LateStream(beat.latest, now.clock, is_steady=was_late)
        else:
            self.late_stream = None

    def resume(self, numbered: int, clock: int) -> None:
        """A closed producer that has numbered more since was only suspended."""
        if self.state == "closed" and numbered > (self.settled or 0):
            self.state = "live"
            self.heard_at = clock
            self.until = FOREVER

    def retire(self, rules: WindowPolicy, reach: int) -> None:
        """It timed out. By its own clock, it may have numbered rows all the while."""
        self.state = "retired"
        self.until = reach
        if rules.clock == "wall":
            self.until = max(reach, self.furthest + rules.producer_timeout)
        if self.gaps and not self.ordered:
            self.gaps.void_guesses(self.settled or 0, self.until)

    def shortfall(self, producer_id: str, start: int, end: int, grace: int) -> Shortfall | None:
        """Why it cannot vouch for this span, if it cannot."""
        lost = min(MOST_LOST, self.gaps.at_most(start, end))
        unfinished = self.state != "closed" and self.passed < end + grace
        timed_out = unfinished and self.took_part(start, end + grace)
        if not lost and not timed_out:
            return None
        return Shortfall(producer_id=producer_id, lost=lost, timed_out=timed_out)

    def took_part(self, start: int, end: int) -> bool:
        return self.until >= start and (self.first < end or self.passed == NEVER)
