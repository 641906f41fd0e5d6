"""One monitor: where its rows go, and when its windows close or are amended."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from driftseal.assembler.machine.books import Books
from driftseal.assembler.machine.events import UNNUMBERED, Activation, Arrivals, Closing, Heartbeat, Now, Placement
from driftseal.assembler.machine.producers import Producers
from driftseal.assembler.machine.timeline import Timeline, Window
from driftseal.contracts.documents import Attestation, Completeness
from driftseal.contracts.policy.window import WindowPolicy
from driftseal.contracts.time import FOREVER, NEVER, SECOND
from driftseal.rows.cut import groups

_YEAR_1900 = -2_208_988_800 * SECOND
_NAMED_SHORTFALLS = 100


@dataclass(slots=True)
class Deletion:
    """Offsets that retention took unread, and the span of event time that they can have touched."""

    offsets: int
    start: int
    end: int


@dataclass(slots=True)
class Monitor:
    name: str
    timeline: Timeline = field(default_factory=Timeline)
    producers: Producers = field(default_factory=Producers)
    books: Books = field(default_factory=Books)
    deletions: list[Deletion] = field(default_factory=list)
    latest: int = NEVER  # the greatest event time accepted
    changed: set[int] = field(default_factory=set)  # starts of closed windows that await a revision

    @property
    def rules(self) -> WindowPolicy | None:
        terms = self.timeline.current
        return terms.rules if terms else None

    # What comes in

    def activate(self, activation: Activation, now: Now) -> None:
        newest, terms = self.timeline.newest, activation.terms
        if newest is None or terms.version > newest.version:
            self.timeline.activate(terms, now.time - now.time % SECOND - SECOND)
        elif terms.digest != newest.digest:
            self.books.reject("older_policy", 1, activation.offset, charge=False)

    def lose_offsets(self, count: int, now: Now) -> None:
        if rules := self.rules:
            # In history, how far the deleted rows went shows only when the next ones come.
            end = now.time if rules.clock == "wall" else FOREVER
            self.deletions.append(Deletion(count, self.timeline.closed_until, end))

    def accept(self, arrivals: Arrivals, now: Now) -> Iterator[Placement]:
        rules, ceiling = self.rules, self._ceiling(now)
        usable = np.ones(len(arrivals.times), np.bool_)

        def reject(reason: str, which: NDArray[np.bool_] | NDArray[np.intp]) -> None:
            if len(offsets := arrivals.offsets[which][usable[which]]):
                self.books.reject(reason, len(offsets), int(offsets[-1]), charge=rules is not None)
                usable[which] = False

        if rules is None:
            reject("no_policy", usable.copy())
        reject("bad_id", arrivals.bad_ids)
        reject("far_future", arrivals.times > ceiling)
        reject("far_past", arrivals.times < _YEAR_1900)
        unnumbered = np.zeros_like(usable)
        times = np.minimum(np.maximum(arrivals.times, _YEAR_1900), ceiling)
        for producer_id, positions in arrivals.producers:
            if (ledger := self.producers.ledger(producer_id, now)) is None:
                reject("too_many_producers", positions)
                continue
            if producer_id == UNNUMBERED:
                unnumbered[positions] = True
            else:  # a rejected row did come, so its number is no gap
                had_gaps = bool(ledger.gaps)
                ledger.receive(arrivals.sequences[positions], times[positions])
                self.producers.doubt_changed |= had_gaps or bool(ledger.gaps)
            own = times[positions[usable[positions]]]
            ledger.first = min(ledger.first, int(own.min(initial=FOREVER)))
            # Only a heartbeat shows that nothing is missing, so a producer that sends them passes by them alone.
            passed = min(int(own.max(initial=NEVER)), now.time) if ledger.settled is None else NEVER
            self.producers.progress(ledger, passed, rules, now)

        kept = np.flatnonzero(usable)
        for start, members in groups(self.timeline.starts(times[kept])):
            positions = kept[members]
            if start == NEVER:
                self.books.miss(len(positions))
            elif window := self.timeline.window(start):
                self._fill(window, arrivals, positions, int(np.count_nonzero(unnumbered[positions])), now)
                yield Placement(self.name, start, self.timeline.terms[window.policy].layout, positions)
            else:
                reject("too_many_windows", positions)

    def _fill(self, window: Window, arrivals: Arrivals, positions: NDArray[np.intp], unnumbered: int, now: Now) -> None:
        self.books.accepted += len(positions)
        self.latest = max(self.latest, int(arrivals.times[positions].max()))
        window.unsealed_rows += len(positions)
        window.unnumbered_rows += unnumbered
        window.last_offset = int(arrivals.offsets[positions[-1]])
        if window.first_offset is None:
            window.first_offset = int(arrivals.offsets[positions[0]])
        if window.revision:
            self._mark_changed(window, now)
            return
        for deletion in self.deletions:
            if deletion.end == FOREVER:
                deletion.end = self.latest

    def hear(self, beat: Heartbeat, now: Now) -> None:
        if (ledger := self.producers.ledger(beat.producer_id, now)) is None:
            return
        rules = self.rules
        ledger.hear(beat, self._ceiling(now))
        self.producers.doubt_changed |= bool(ledger.gaps)
        if rules and rules.clock == "event":
            passed = NEVER if beat.latest is None else min(beat.latest, self.latest)
            until = self.latest
        else:
            passed = until = min(beat.time, now.time)
            ledger.first = min(ledger.first, passed)
        self.producers.progress(ledger, passed, rules, now)
        if beat.closing:
            self.producers.doubt_changed |= ledger.state == "retired"
            ledger.state, ledger.until = "closed", max(until, ledger.previous_time)

    def _ceiling(self, now: Now) -> int:
        return now.time + (rules.maximum_future if (rules := self.rules) else 0)

    # What goes out

    def advance(self, now: Now) -> list[Closing]:
        if (rules := self.rules) is None:
            self.producers.forget_all_but_numbers()
            return []
        timeline = self.timeline
        slowest = self.producers.slowest(rules, now, reach=now.time if rules.clock == "wall" else self.latest)
        if rules.clock == "wall":
            horizon = min(slowest, now.time) - rules.grace
        else:
            horizon = timeline.open_until if slowest == FOREVER else slowest - rules.grace
        closings = [self._seal(window) for window in timeline.close(horizon)]
        if self.producers.doubt_changed:
            self.producers.doubt_changed = False
            for window in timeline.amendable.values():
                if self._attest(window)[1] != window.sealed_doubt:
                    self._mark_changed(window, now)
        closings += self._revise(now, horizon, slowest)
        self._expire(horizon, closings)
        return closings

    def _mark_changed(self, window: Window, now: Now) -> None:
        if window.changed_at is None:
            window.changed_at = now.clock
            self.changed.add(window.start)

    def _revise(self, now: Now, horizon: int, slowest: int) -> Iterator[Closing]:
        """Changes wait for the grace, so that they come as one revision, and for their producers to pass the window."""
        for start in sorted(self.changed):
            window = self.timeline.amendable[start]
            rules = self.timeline.terms[window.policy].rules
            waited = now.clock - (window.changed_at or 0) >= rules.grace or (rules.clock, slowest) == ("event", FOREVER)
            if (waited and slowest >= window.end) or horizon - window.end > rules.late_limit:
                self.changed.remove(start)
                window.changed_at = None
                if window.unsealed_rows or self._attest(window)[1] != window.sealed_doubt:
                    yield self._seal(window)

    def _expire(self, horizon: int, closings: list[Closing]) -> None:
        timeline, amendable = self.timeline, self.timeline.amendable
        before = len(amendable)
        for closing in closings:
            if closing.revision >= timeline.terms[closing.policy].rules.maximum_revisions:
                del amendable[closing.start]
        while amendable:
            oldest = next(iter(amendable.values()))
            if horizon - oldest.end <= timeline.terms[oldest.policy].rules.late_limit:
                break
            del amendable[oldest.start]
        if closings or len(amendable) < before:
            reachable = next(iter(amendable), timeline.closed_until)
            self.producers.forget(reachable)
            self.deletions = [deletion for deletion in self.deletions if deletion.end >= reachable]
            timeline.forget_unused_terms()

    def _attest(self, window: Window) -> tuple[Attestation, tuple[int, int, int]]:
        grace = self.timeline.terms[window.policy].rules.grace
        producers, shortfalls = self.producers.vouch(window.start, window.end, grace)
        offsets_lost = sum(d.offsets for d in self.deletions if d.start < window.end and d.end >= window.start)
        doubt = sum(s.lost for s in shortfalls), sum(s.timed_out for s in shortfalls), offsets_lost
        completeness: Completeness = "UNATTESTED" if window.unnumbered_rows or not producers else "PROVEN"
        attestation = Attestation(
            completeness="INCOMPLETE" if any(doubt) else completeness,
            producers=producers,
            timed_out=doubt[1],
            unnumbered_rows=window.unnumbered_rows,
            offsets_lost=offsets_lost,
            shortfalls=sorted(shortfalls, key=lambda s: (-s.lost, s.producer_id))[:_NAMED_SHORTFALLS],
        )
        return attestation, doubt

    def _seal(self, window: Window) -> Closing:
        attestation, window.sealed_doubt = self._attest(window)
        rejected, too_late = ({}, 0) if window.revision else self.books.charge()
        closing = Closing(
            monitor=self.name,
            start=window.start,
            end=window.end,
            revision=window.revision,
            policy=window.policy,
            rows=window.unsealed_rows,
            rejected=rejected,
            too_late=too_late,
            lost=window.sealed_doubt[0],
            attestation=attestation,
            first_offset=window.first_offset,
            last_offset=window.last_offset,
        )
        window.revision, window.unsealed_rows = window.revision + 1, 0
        return closing
