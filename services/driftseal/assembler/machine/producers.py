"""A monitor's producers: how far each has come, and what it owes."""

from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

import numpy as np

from driftseal.assembler.machine.events import UNNUMBERED, Heartbeat, Integers, Now
from driftseal.assembler.machine.gaps import Gaps
from driftseal.contracts import limits
from driftseal.contracts.documents import Shortfall
from driftseal.contracts.policy.window import WindowPolicy
from driftseal.contracts.time import FOREVER, NEVER

_REMEMBERED = 1_000
_MOST_LOST = 2**50  # sums of these must stay exact in JSON


@dataclass(slots=True)
class Ledger:
    heard_at: int
    state: Literal["live", "closed", "retired"] = "live"
    expected: int = 0  # the next sequence number
    previous_time: int = NEVER  # the event time of the number before it
    gaps: Gaps = field(default_factory=Gaps)
    settled: int | None = None  # the count in its last heartbeat, if it sends any
    first: int = FOREVER  # the span of event time in which it took part
    until: int = FOREVER
    passed: int = NEVER

    def receive(self, sequences: Integers, times: Integers) -> None:
        if sequences[0] != self.expected or (sequences[1:] - sequences[:-1] != 1).any():
            sequences, positions = np.unique(sequences, return_index=True)
            old = int(sequences.searchsorted(self.expected))
            self.gaps.fill(sequences[:old])
            sequences, times = sequences[old:], times[positions[old:]]
            if not len(sequences):
                return
            before, times_before = (
                np.append(self.expected - 1, sequences[:-1]),
                np.append(self.previous_time, times[:-1]),
            )
            if (jumps := sequences - before > 1).any():
                self.gaps.open(before[jumps] + 1, sequences[jumps] - 1, times_before[jumps], times[jumps])
        self.expected, self.previous_time = int(sequences[-1]) + 1, int(times[-1])

    def hear(self, beat: Heartbeat, ceiling: int) -> None:
        if beat.numbered > self.expected:
            latest = ceiling if beat.latest is None else min(beat.latest, ceiling)
            self.gaps.open(self.expected, beat.numbered - 1, self.previous_time, latest)
            self.expected = beat.numbered
        if self.gaps and beat.numbered > (self.settled or 0):
            self.gaps.settle(beat, self.settled or 0, ceiling)
        self.settled = max(self.settled or 0, beat.numbered)


@dataclass(slots=True)
class Producers:
    ledgers: dict[str, Ledger] = field(default_factory=dict)
    departed: dict[str, int] = field(default_factory=dict)  # next numbers, so that a return is not taken for a gap
    written_off: int = 0
    doubt_changed: bool = False

    def ledger(self, producer_id: str, now: Now) -> Ledger | None:
        """None when there is no room for another producer."""
        if producer_id not in self.ledgers and len(self.ledgers) < limits.PRODUCERS:
            self.ledgers[producer_id] = Ledger(now.clock, expected=self.departed.pop(producer_id, 0))
        return self.ledgers.get(producer_id)

    def progress(self, ledger: Ledger, passed: int, rules: WindowPolicy | None, now: Now) -> None:
        """A sign of life. One from a producer that lags further than any window can wait does not count."""
        ledger.passed = max(ledger.passed, passed)
        lagging = (
            rules and rules.clock == "wall" and now.time - ledger.passed > rules.late_limit + rules.producer_timeout
        )
        if ledger.state != "closed" and not lagging:
            self.doubt_changed |= ledger.state == "retired"
            ledger.state, ledger.heard_at, ledger.until = "live", now.clock, FOREVER

    def slowest(self, rules: WindowPolicy, now: Now, reach: int) -> int:
        """Retires the silent, as having touched times up to `reach`. Returns what all the others have passed."""
        slowest = FOREVER
        for producer_id, ledger in self.ledgers.items():
            if ledger.state == "live":
                # Unnumbered traffic promises nothing, so live windows wait for it no longer than the grace.
                brief = producer_id == UNNUMBERED and rules.clock == "wall"
                if now.clock - ledger.heard_at > (rules.grace if brief else rules.producer_timeout):
                    ledger.state, ledger.until = "retired", reach
                    self.doubt_changed = True
                elif ledger.passed < slowest:
                    slowest = ledger.passed
        return slowest

    def vouch(self, start: int, end: int, grace: int) -> tuple[int, list[Shortfall]]:
        """How many numbered producers took part in a span, and which of them cannot vouch for it."""
        count, shortfalls = 0, []
        for producer_id, ledger in self.ledgers.items():
            lost = min(_MOST_LOST, ledger.gaps.within(start, end))
            took_part = ledger.until >= start and (ledger.first < end or ledger.passed == NEVER)
            if producer_id != UNNUMBERED and (lost or took_part):
                count += 1
                timed_out = took_part and ledger.state == "retired" and ledger.passed < end + grace
                if lost or timed_out:
                    shortfalls.append(Shortfall(producer_id=producer_id, lost=lost, timed_out=timed_out))
        return count, shortfalls

    def lost(self) -> int:
        return min(_MOST_LOST, self.written_off + sum(ledger.gaps.within() for ledger in self.ledgers.values()))

    def forget(self, before: int) -> None:
        for producer_id, ledger in list(self.ledgers.items()):
            if ledger.gaps:
                self.written_off += ledger.gaps.forget(before)
            if ledger.until < before and not ledger.gaps:
                self.departed[producer_id] = self.ledgers.pop(producer_id).expected
        self._bound_departed()

    def forget_all_but_numbers(self) -> None:
        """Without a policy there are no windows to vouch for, but one may come while the producers count on."""
        for producer_id, ledger in self.ledgers.items():
            self.departed[producer_id] = ledger.expected
        self.ledgers.clear()
        self._bound_departed()

    def _bound_departed(self) -> None:
        for producer_id in list(islice(self.departed, max(0, len(self.departed) - _REMEMBERED))):
            del self.departed[producer_id]
