"""A monitor's producers: how far each has come, and what it owes."""

from collections.abc import Iterable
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
MOST_LOST = 2**50  # sums of these must stay exact in JSON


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
    furthest: int = NEVER  # the greatest time that it has stated, which may be ahead of the log's
    ordered: bool = True
    guessed: int = 0  # rows written off by their neighbours' times, before any heartbeat

    def receive(self, sequences: Integers, times: Integers, grace: int) -> bool:
        """Returns whether that changed what is missing."""
        if sequences[0] == self.expected and (sequences[1:] - sequences[:-1] == 1).all():
            self.expected, self.previous_time = int(sequences[-1]) + 1, int(times[-1])
            return False
        sequences, positions = np.unique(sequences, return_index=True)
        old, missing = int(sequences.searchsorted(self.expected)), self.gaps.within()
        self.gaps.fill(sequences[:old])
        filled = self.gaps.within() < missing
        # The new numbers, after the last one known.
        sequences = np.append(self.expected - 1, sequences[old:])
        times = np.append(self.previous_time, times[positions[old:]])
        if len(before := np.flatnonzero(np.diff(sequences) > 1)):
            # Without heartbeats, all that is known of a missing row is that it is within the grace of its neighbours.
            slack = grace if self.settled is None else 0
            self.gaps.open(sequences[before] + 1, sequences[before + 1] - 1, times[before], times[before + 1], slack)
        self.expected, self.previous_time = int(sequences[-1]) + 1, int(times[-1])
        return filled or len(before) > 0

    def hear(self, beat: Heartbeat, ceiling: int) -> None:
        if beat.numbered > self.expected:
            latest = ceiling if beat.latest is None else min(beat.latest, ceiling)
            self.gaps.open(self.expected, beat.numbered - 1, self.previous_time, latest)
            self.expected = beat.numbered
        if self.gaps and beat.numbered > (self.settled or 0):
            self.gaps.settle(beat, self.settled or 0, ceiling)
        self.settled = max(self.settled or 0, beat.numbered)
        self.ordered &= beat.ordered

    def retire(self, rules: WindowPolicy, reach: int) -> None:
        """It may have gone on numbering rows for as long as it was waited for, by its own clock."""
        ahead = self.furthest + rules.producer_timeout if rules.clock == "wall" else NEVER
        self.state, self.until = "retired", max(reach, ahead)
        if self.gaps and not self.ordered:
            self.gaps.unbound(self.settled or 0, self.until)

    def shortfall(self, producer_id: str, start: int, end: int, grace: int) -> Shortfall | None:
        lost = min(MOST_LOST, self.gaps.within(start, end))
        timed_out = self.state != "closed" and self.passed < end + grace and self.took_part(start, end + grace)
        return Shortfall(producer_id=producer_id, lost=lost, timed_out=timed_out) if lost or timed_out else None

    def took_part(self, start: int, end: int) -> bool:
        return self.until >= start and (self.first < end or self.passed == NEVER)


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

    def hear(self, ledger: Ledger, beat: Heartbeat, ceiling: int) -> None:
        if ledger.guessed and ledger.settled is None and not beat.ordered:  # then their neighbours said nothing of them
            ledger.gaps.merge(ledger.guessed, NEVER, ceiling)
            self.written_off -= ledger.guessed
            ledger.guessed, self.doubt_changed = 0, True
        settled = ledger.settled or 0
        ledger.hear(beat, ceiling)
        self.doubt_changed |= ledger.gaps.reaches(settled)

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
                    ledger.retire(rules, reach)
                    self.doubt_changed = True
                elif ledger.passed < slowest:
                    slowest = ledger.passed
        return slowest

    def doubtful(self, until: int) -> list[tuple[str, Ledger]]:
        """The numbered producers that may be unable to vouch for some time before `until`."""
        return [
            (producer_id, ledger)
            for producer_id, ledger in self.ledgers.items()
            if producer_id != UNNUMBERED and (ledger.gaps or (ledger.state != "closed" and ledger.passed < until))
        ]

    def count(self, start: int, end: int, shortfalls: Iterable[Shortfall]) -> int:
        """How many numbered producers took part in a span."""
        seen = {producer_id for producer_id, ledger in self.ledgers.items() if ledger.took_part(start, end)}
        return len(seen.union(shortfall.producer_id for shortfall in shortfalls) - {UNNUMBERED})

    def lost(self) -> int:
        return min(MOST_LOST, self.written_off + sum(ledger.gaps.within() for ledger in self.ledgers.values()))

    def write_off(self, before: int) -> int:
        """Gives up on missing rows that are older than any window within reach. Returns how many."""
        count = 0
        for ledger in self.ledgers.values():
            if ledger.gaps:
                awaits_heartbeat = ledger.state == "live" and ledger.settled is not None
                old = ledger.gaps.forget(before, (ledger.settled or 0) if awaits_heartbeat else FOREVER)
                ledger.guessed += old if ledger.settled is None else 0
                count += old
        self.written_off += count
        return count

    def forget(self, before: int) -> None:
        self.write_off(before)
        for producer_id, ledger in list(self.ledgers.items()):
            if ledger.until < before and not ledger.gaps:
                self.departed[producer_id] = self.ledgers.pop(producer_id).expected
        self._bound_departed()

    def forget_all_but_numbers(self, before: int) -> None:
        """Without a policy there are no windows to vouch for, but one may come while the producers count on."""
        for producer_id, ledger in list(self.ledgers.items()):
            ledger.gaps.forget(before, FOREVER)
            if not ledger.gaps:
                self.departed[producer_id] = self.ledgers.pop(producer_id).expected
        self._bound_departed()

    def _bound_departed(self) -> None:
        for producer_id in list(islice(self.departed, max(0, len(self.departed) - _REMEMBERED))):
            del self.departed[producer_id]
