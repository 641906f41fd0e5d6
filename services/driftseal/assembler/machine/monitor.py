"""One monitor: where its rows go, and when its windows close or are amended."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from driftseal.assembler.machine.books import Books
from driftseal.assembler.machine.events import (
    UNNUMBERED,
    Activation,
    Arrivals,
    Closing,
    Doubt,
    Heartbeat,
    Integers,
    Now,
    Placement,
    Sealed,
)
from driftseal.assembler.machine.producers import MOST_LOST, Ledger, Producers
from driftseal.assembler.machine.timeline import Timeline, Window
from driftseal.contracts.documents import Attestation, Completeness, Shortfall
from driftseal.contracts.policy.window import WindowPolicy
from driftseal.contracts.time import FOREVER, NEVER, SECOND, YEAR_1900

_NAMED_SHORTFALLS = 100
_Selection = NDArray[np.bool_] | NDArray[np.intp]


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
            self.timeline.activate(terms, _first_start(now))
            if newest is None and terms.rules.clock == "event":
                self.producers.departed.clear()  # history's windows reach back, so what came before them is missing
        elif terms.digest != newest.digest:
            self.books.reject("older_policy", 1, activation.offset, charge=False)

    def lose_offsets(self, count: int, now: Now) -> None:
        if rules := self.rules:
            # In history, how far the deleted rows went shows only when the next ones come.
            end = max(now.time, self.timeline.closed_until) if rules.clock == "wall" else FOREVER
            self.deletions.append(Deletion(count, self.timeline.closed_until, end))

    def accept(self, arrivals: Arrivals, now: Now) -> Iterator[Placement]:
        rules, ceiling, times = self.rules, self._ceiling(now), arrivals.times
        usable = np.ones(len(times), np.bool_)

        def reject(reason: str, which: _Selection) -> None:
            if len(offsets := arrivals.offsets[which][usable[which]]):
                self.books.reject(reason, len(offsets), int(offsets[-1]), charge=rules is not None)
                usable[which] = False

        if rules is None:
            reject("no_policy", usable.copy())
        for reason, faulty in arrivals.faults.items():
            reject(reason, faulty)
        earliest, latest = int(times.min()), int(times.max())
        if earliest < YEAR_1900 or latest > ceiling:
            reject("far_future", times > ceiling)
            reject("far_past", times < YEAR_1900)
            times = np.minimum(np.maximum(times, YEAR_1900), ceiling)

        unnumbered = np.zeros(len(times), np.bool_)
        for producer_id, positions in arrivals.producers:
            if (ledger := self.producers.ledger(producer_id, now)) is None:
                reject("too_many_producers", positions)
                continue
            own = times[positions]
            if producer_id == UNNUMBERED:
                unnumbered[positions] = True
            else:  # a rejected row did come, so its number is no gap
                self.producers.doubt_changed |= ledger.receive(
                    arrivals.sequences[positions], own, rules.grace if rules else 0
                )
            own = own[usable[positions]]
            if len(own) == len(times):
                self._witness(ledger, earliest, latest, now)
            else:
                self._witness(ledger, int(own.min(initial=FOREVER)), int(own.max(initial=NEVER)), now)

        [kept] = usable.nonzero()
        for start, members in self.timeline.place(times[kept], earliest, latest) if len(kept) else ():
            positions = kept[members]
            if start == NEVER:
                self.books.miss(len(positions))
            elif window := self.timeline.window(start):
                self.latest = max(self.latest, latest if len(positions) == len(times) else int(times[positions].max()))
                self._fill(window, arrivals.offsets[positions], int(np.count_nonzero(unnumbered[positions])), now)
                yield Placement(self.name, start, self.timeline.terms[window.policy].layout, positions)
            else:
                reject("too_many_windows", positions)

    def _witness(self, ledger: Ledger, earliest: int, latest: int, now: Now) -> None:
        ledger.first, ledger.furthest = min(ledger.first, earliest), max(ledger.furthest, latest)
        # Only a heartbeat shows that nothing is missing, so a producer that sends them passes by them alone.
        self.producers.progress(ledger, min(latest, now.time) if ledger.settled is None else NEVER, self.rules, now)

    def _fill(self, window: Window, offsets: Integers, unnumbered: int, now: Now) -> None:
        self.books.accepted += len(offsets)
        window.unsealed_rows += len(offsets)
        window.unnumbered_rows += unnumbered
        window.last_offset = int(offsets[-1])
        if window.first_offset is None:
            window.first_offset = int(offsets[0])
        if window.revision:
            self._mark_changed(window, now.clock)
            return
        for deletion in self.deletions:
            if deletion.end == FOREVER:
                deletion.end = self.latest

    def hear(self, beat: Heartbeat, now: Now) -> None:
        if (ledger := self.producers.ledger(beat.producer_id, now)) is None:
            return
        rules = self.rules
        self.producers.hear(ledger, beat, self._ceiling(now))
        if rules and rules.clock == "event":
            passed = NEVER if beat.latest is None else min(beat.latest, self.latest)
            until = self.latest
        else:
            passed = until = min(beat.time, now.time)
            ledger.first = min(ledger.first, passed)
            ledger.furthest = max(ledger.furthest, min(beat.time, self._ceiling(now)))
        self.producers.progress(ledger, passed, rules, now)
        if beat.closing:
            self.producers.doubt_changed |= ledger.state == "retired"
            ledger.state, ledger.until = "closed", max(until, ledger.previous_time)

    def adopt(self, sealed: Sealed, clock: int) -> list[int]:
        """Returns the starts of open windows whose rows now have no window, and so are too late."""
        displaced = self.timeline.adopt(sealed)
        homeless = sum(window.unsealed_rows for window in displaced)
        self.books.accepted += sealed.rows - homeless
        self.books.miss(homeless)
        if window := self.timeline.amendable.get(sealed.start):
            window.revision = sealed.revision + 1
            window.sealed_doubt = window.least_doubt = sealed.doubt
            window.unnumbered_rows = max(window.unnumbered_rows, sealed.unnumbered_rows)
            self._mark_changed(window, clock)
        return [window.start for window in displaced]

    def _ceiling(self, now: Now) -> int:
        return now.time + (rules.maximum_future if (rules := self.rules) else 0)

    # What goes out

    def advance(self, now: Now) -> list[Closing]:
        if (rules := self.rules) is None:
            self.producers.forget_all_but_numbers(_first_start(now))
            return []
        timeline = self.timeline
        slowest = self.producers.slowest(rules, now, reach=now.time if rules.clock == "wall" else self.latest)
        if rules.clock == "wall":
            horizon = min(slowest, now.time) - rules.grace
        else:
            horizon = timeline.open_until if slowest == FOREVER else slowest - rules.grace
        if self.producers.doubt_changed:
            self._reconsider(now)
        closings = [self._seal(window) for window in timeline.close(horizon)]
        closings += self._revise(now, horizon, slowest)
        self._expire(horizon, closings)
        return closings

    def _reconsider(self, now: Now) -> None:
        """News of a loss amends the windows that it touches. If they are out of reach, the next window tells of it."""
        timeline, self.producers.doubt_changed = self.timeline, False
        self.books.uncharged_lost += self.producers.write_off(timeline.reach)
        grace = max(terms.rules.grace for terms in timeline.terms.values())
        doubtful = self.producers.doubtful(timeline.closed_until + grace)
        for window in timeline.amendable.values():
            if self._is_outdated(window, doubtful):
                self._mark_changed(window, now.clock)

    def _is_outdated(self, window: Window, doubtful: list[tuple[str, Ledger]]) -> bool:
        """Past its last revision a window changes only once more: to take back a claim that it lost nothing."""
        if not self.timeline.takes_rows(window) and any(window.sealed_doubt):
            return False
        return self._doubt(window, doubtful)[0] != window.sealed_doubt

    def _mark_changed(self, window: Window, clock: int) -> None:
        if window.changed_at is None:
            window.changed_at = clock
            self.changed.add(window.start)

    def _revise(self, now: Now, horizon: int, slowest: int) -> Iterator[Closing]:
        """Changes wait for the grace, so that they come as one revision, and for their producers to pass the window."""
        for start in sorted(self.changed):
            window = self.timeline.amendable[start]
            rules = self.timeline.rules(window)
            passed = window.end + rules.grace
            waited = now.clock - (window.changed_at or 0) >= rules.grace or (rules.clock, slowest) == ("event", FOREVER)
            if (waited and slowest >= passed) or horizon - window.end > rules.late_limit:
                self.changed.remove(start)
                window.changed_at = None
                if window.unsealed_rows or self._is_outdated(window, self.producers.doubtful(passed)):
                    yield self._seal(window)

    def _expire(self, horizon: int, closings: list[Closing]) -> None:
        timeline, amendable = self.timeline, self.timeline.amendable
        before = len(amendable)
        while amendable:
            oldest = next(iter(amendable.values()))
            if horizon - oldest.end <= timeline.rules(oldest).late_limit:
                break
            del amendable[oldest.start]
        if closings or len(amendable) < before:
            self.producers.forget(timeline.reach)
            self.deletions = [deletion for deletion in self.deletions if deletion.end >= timeline.reach]
            timeline.forget_unused_terms()

    def _doubt(self, window: Window, doubtful: list[tuple[str, Ledger]]) -> tuple[Doubt, list[Shortfall]]:
        span, least = (window.start, window.end, self.timeline.rules(window).grace), window.least_doubt
        shortfalls = [found for producer_id, ledger in doubtful if (found := ledger.shortfall(producer_id, *span))]
        deleted = sum(d.offsets for d in self.deletions if d.start < window.end and d.end >= window.start)
        doubt = Doubt(
            min(MOST_LOST, least.lost + sum(shortfall.lost for shortfall in shortfalls)),
            max(least.timed_out, sum(shortfall.timed_out for shortfall in shortfalls)),
            max(least.offsets_lost, deleted),
        )
        return doubt, shortfalls

    def _attest(self, window: Window) -> Attestation:
        doubtful = self.producers.doubtful(window.end + self.timeline.rules(window).grace)
        window.sealed_doubt, shortfalls = self._doubt(window, doubtful)
        producers = max(window.sealed_doubt.timed_out, self.producers.count(window.start, window.end, shortfalls))
        completeness: Completeness = "UNATTESTED" if window.unnumbered_rows or not producers else "PROVEN"
        return Attestation(
            completeness="INCOMPLETE" if any(window.sealed_doubt) else completeness,
            producers=producers,
            timed_out=window.sealed_doubt.timed_out,
            unnumbered_rows=window.unnumbered_rows,
            offsets_lost=window.sealed_doubt.offsets_lost,
            shortfalls=sorted(shortfalls, key=lambda s: (-s.lost, s.producer_id))[:_NAMED_SHORTFALLS],
        )

    def _seal(self, window: Window) -> Closing:
        rejected, too_late, lost_earlier = ({}, 0, 0) if window.revision else self.books.charge()
        if lost_earlier:
            window.least_doubt = Doubt(lost=lost_earlier)
        attestation = self._attest(window)
        closing = Closing(
            monitor=self.name,
            start=window.start,
            end=window.end,
            revision=window.revision,
            policy=window.policy,
            rows=window.unsealed_rows,
            rejected=rejected,
            too_late=too_late,
            lost=window.sealed_doubt.lost,
            attestation=attestation,
            first_offset=window.first_offset,
            last_offset=window.last_offset,
        )
        window.revision, window.unsealed_rows = window.revision + 1, 0
        return closing


def _first_start(now: Now) -> int:
    """Where the first window of live traffic begins, if a policy comes now."""
    return now.time - now.time % SECOND - SECOND
