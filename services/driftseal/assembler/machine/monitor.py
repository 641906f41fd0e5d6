"""One monitor: where its rows go, and when its windows close or are amended."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftseal.assembler.machine.attestation import Deletion, attest, possible_loss
from driftseal.assembler.machine.counters import Counters, Uncharged
from driftseal.assembler.machine.events import (
    UNNUMBERED,
    Activation,
    Arrivals,
    ClosedWindow,
    Integers,
    Now,
    Placement,
    PossibleLoss,
    ProducerHeartbeat,
    StoredWindow,
)
from driftseal.assembler.machine.producer import ProducerProgress
from driftseal.assembler.machine.producers import Producers
from driftseal.assembler.machine.timeline import Timeline, WindowState
from driftseal.contracts.time import FOREVER, NEVER, SECOND, YEAR_1900
from driftseal.contracts.window_policy import WindowPolicy

_Selection = NDArray[np.bool_] | NDArray[np.intp]
_USUAL_FORWARDING_DELAY = 10 * SECOND


class Horizon(NamedTuple):
    """The event time up to which windows had closed at a log time."""

    event_time: int
    log_time: int


_NO_HORIZON = Horizon(NEVER, NEVER)


@dataclass(slots=True)
class MonitorState:
    name: str
    timeline: Timeline = field(default_factory=Timeline)
    producers: Producers = field(default_factory=Producers)
    counters: Counters = field(default_factory=Counters)
    deletions: list[Deletion] = field(default_factory=list)
    latest: int = NEVER  # the greatest event time accepted
    changed: set[int] = field(default_factory=set)  # starts of windows that await a revision
    is_forwarded: bool = False  # whether some of its records have reached other partitions
    unconfirmed_horizon: Horizon = _NO_HORIZON  # until forwarding has passed its log time

    @property
    def rules(self) -> WindowPolicy | None:
        policy = self.timeline.current
        return policy.rules if policy else None

    # What comes in

    def activate(self, activation: Activation, now: Now) -> None:
        newest = self.timeline.newest
        policy = activation.policy
        if newest is None or policy.version > newest.version:
            self.timeline.activate(policy, _first_start(now), self.producers.any_live)
            if newest is None and policy.rules.clock == "event":
                # History's windows reach back, so rows that came before the policy are missing.
                self.producers.departed.clear()
        elif policy.digest != newest.digest:
            self.counters.reject("older_policy", 1, activation.offset, charge=False)

    def lose_offsets(self, count: int, now: Now) -> None:
        if self.rules is None:
            return
        start = self.timeline.closed_until
        # In history, how far the deleted rows went shows only when the next ones come.
        end = max(now.time, start) if self.rules.clock == "wall" else FOREVER
        self.deletions.append(Deletion(count, start, end))

    def accept(self, arrivals: Arrivals, now: Now) -> Iterator[Placement]:
        """Counts the envelopes, and gives each window's part of those that can be used."""
        usable = np.ones(len(arrivals.times), np.bool_)
        if self.rules is None:
            self._reject("no_policy", arrivals, usable, usable.copy())
        for reason, faulty in arrivals.faults.items():
            self._reject(reason, arrivals, usable, faulty)
        times = arrivals.times
        earliest = int(times.min())
        latest = int(times.max())
        ceiling = self._ceiling(now)
        if earliest < YEAR_1900 or latest > ceiling:
            self._reject("far_future", arrivals, usable, times > ceiling)
            self._reject("far_past", arrivals, usable, times < YEAR_1900)
            times = times.clip(YEAR_1900, ceiling)
            earliest = int(times.min())
            latest = int(times.max())

        unnumbered = np.zeros(len(times), np.bool_)
        for producer_id, positions in arrivals.producers:
            producer = self.producers.find(producer_id, now)
            if producer is None:
                self._reject("too_many_producers", arrivals, usable, positions)
                continue
            if producer_id == UNNUMBERED:
                unnumbered[positions] = True
            else:  # a rejected row did come, so its number is no gap
                self._note_numbers(producer, arrivals.sequences[positions], times[positions])
            own = times[positions][usable[positions]]
            if len(own) == len(times):
                self._note_times(producer, earliest, latest, now)
            else:
                own_earliest = int(own.min(initial=FOREVER))
                self._note_times(producer, own_earliest, int(own.max(initial=NEVER)), now)

        kept = usable.nonzero()[0]
        if not len(kept):
            return
        for start, members in self.timeline.place(times[kept], earliest, latest):
            positions = kept[members]
            if start == NEVER:
                self.counters.count_too_late(len(positions))
                continue
            window = self.timeline.window(start)
            if window is None:
                self._reject("too_many_windows", arrivals, usable, positions)
                continue
            own_latest = latest if len(positions) == len(times) else int(times[positions].max())
            self.latest = max(self.latest, own_latest)
            window.unnumbered_rows += int(np.count_nonzero(unnumbered[positions]))
            self._fill(window, arrivals.offsets[positions], now)
            layout = self.timeline.policies[window.policy].layout
            yield Placement(self.name, start, layout, positions)

    def hear(self, beat: ProducerHeartbeat, now: Now) -> None:
        producer = self.producers.find(beat.producer_id, now)
        if producer is None:
            return
        rules = self.rules
        self.producers.hear(producer, beat, self._ceiling(now))
        if rules and rules.clock == "event":
            passed = NEVER if beat.latest is None else min(beat.latest, self.latest)
            until = self.latest
            producer.late_stream = None
        else:
            passed = until = min(beat.time, now.time)
            producer.first = min(producer.first, passed)
            producer.furthest = max(producer.furthest, min(beat.time, self._ceiling(now)))
            if rules:
                producer.follow_late_stream(beat, rules, now)
        self.producers.keep_alive(producer, passed, rules, now)
        if beat.closing:
            self.producers.loss_changed |= producer.state == "retired"
            producer.state = "closed"
            producer.until = max(until, producer.previous_time)

    def adopt(self, stored: StoredWindow, clock: int) -> list[int]:
        """Takes a stored window as it stands.

        Returns the starts of the open windows that it displaces, whose rows are now too late.
        """
        displaced = self.timeline.adopt(stored)
        displaced_rows = sum(window.unsealed_rows for window in displaced)
        self.counters.accepted += stored.added_rows - displaced_rows
        self.counters.count_too_late(displaced_rows)
        window = self.timeline.amendable.get(stored.start)
        if window:
            window.revision = stored.revision + 1
            window.sealed_loss = window.least_loss = stored.loss
            window.unnumbered_rows = max(window.unnumbered_rows, stored.unnumbered_rows)
            self._mark_changed(window, clock)
        return [window.start for window in displaced]

    def _ceiling(self, now: Now) -> int:
        """The greatest event time that is accepted."""
        return now.time + (self.rules.maximum_future if self.rules else 0)

    def _reject(
        self, reason: str, arrivals: Arrivals, usable: NDArray[np.bool_], which: _Selection
    ) -> None:
        """Counts those of the selected envelopes that were still usable, and marks them as not."""
        offsets = arrivals.offsets[which][usable[which]]
        if len(offsets):
            has_windows = self.rules is not None
            self.counters.reject(reason, len(offsets), int(offsets[-1]), charge=has_windows)
            usable[which] = False

    def _note_numbers(
        self, producer: ProducerProgress, sequences: Integers, times: Integers
    ) -> None:
        grace = self.rules.grace if self.rules else 0
        self.producers.loss_changed |= producer.receive(sequences, times, grace)

    def _note_times(self, producer: ProducerProgress, earliest: int, latest: int, now: Now) -> None:
        producer.first = min(producer.first, earliest)
        producer.furthest = max(producer.furthest, latest)
        # Only a heartbeat shows that nothing is missing, so rows move no producer that sends them.
        passed = min(latest, now.time) if producer.settled is None else NEVER
        self.producers.keep_alive(producer, passed, self.rules, now)

    def _fill(self, window: WindowState, offsets: Integers, now: Now) -> None:
        self.counters.accepted += len(offsets)
        window.unsealed_rows += len(offsets)
        window.last_offset = int(offsets[-1])
        if window.first_offset is None:
            window.first_offset = int(offsets[0])
        if window.revision:
            self._mark_changed(window, now.clock)
            return
        for deletion in self.deletions:
            if deletion.end == FOREVER:
                deletion.end = self.latest

    # What goes out

    def advance(self, now: Now) -> list[ClosedWindow]:
        """The windows and revisions that are due."""
        rules = self.rules
        if rules is None:
            self.producers.forget_all_but_numbers(_first_start(now))
            return []
        if rules.clock == "wall":
            watermark = self.producers.watermark(rules, now, reach=now.time)
            if self.is_forwarded:
                watermark = min(watermark, now.forwarded_until)
            horizon = min(watermark, now.time) - rules.grace
            final_horizon = min(horizon, now.forwarded_until - rules.grace)
        else:
            watermark = self.producers.watermark(rules, now, reach=self.latest)
            horizon = self.timeline.open_until if watermark == FOREVER else watermark - rules.grace
            final_horizon = self._confirmed(horizon, now)
        if self.producers.loss_changed:
            self._review_losses(now)
        closed = [self._seal(window) for window in self.timeline.close(horizon)]
        closed += self._revise(now, watermark, final_horizon)
        if self._expire(final_horizon) or closed:
            self._forget()
        return closed

    def _confirmed(self, horizon: int, now: Now) -> int:
        """A horizon of the event clock that no backlog of forwarded rows can lie behind."""
        forwarded_until = now.forwarded_until + _USUAL_FORWARDING_DELAY
        if forwarded_until >= now.time:
            return horizon
        earlier = self.unconfirmed_horizon
        if forwarded_until < earlier.log_time:
            return NEVER
        self.unconfirmed_horizon = Horizon(horizon, now.time)
        return min(earlier.event_time, horizon)

    def _review_losses(self, now: Now) -> None:
        """Marks for revision the windows whose loss has changed."""
        self.producers.loss_changed = False
        self._write_off()
        grace = max(policy.rules.grace for policy in self.timeline.policies.values())
        doubtful = self.producers.doubtful(self.timeline.closed_until + grace)
        for window in self.timeline.amendable.values():
            if self._loss(window, doubtful) != window.sealed_loss:
                self._mark_changed(window, now.clock)

    def _write_off(self) -> None:
        """Charges to the next window a loss that showed too late for its own."""
        self.counters.uncharged.lost += self.producers.write_off(self.timeline.amendable_from)

    def _loss(self, window: WindowState, doubtful: Mapping[str, ProducerProgress]) -> PossibleLoss:
        grace = self.timeline.rules(window).grace
        return possible_loss(window, grace, doubtful, self.deletions)[0]

    def _mark_changed(self, window: WindowState, clock: int) -> None:
        if window.changed_at is None:
            window.changed_at = clock
            self.changed.add(window.start)

    def _revise(self, now: Now, watermark: int, final_horizon: int) -> Iterator[ClosedWindow]:
        for start in sorted(self.changed):
            window = self.timeline.amendable[start]
            rules = self.timeline.rules(window)
            is_last_chance = final_horizon - window.end > rules.late_limit
            if not is_last_chance and not self._may_revise(window, now, watermark):
                continue
            self.changed.remove(start)
            window.changed_at = None
            doubtful = self.producers.doubtful(window.end + rules.grace)
            if window.unsealed_rows or self._loss(window, doubtful) != window.sealed_loss:
                yield self._seal(window)

    def _may_revise(self, window: WindowState, now: Now, watermark: int) -> bool:
        rules = self.timeline.rules(window)
        if self.rules and self.rules.clock == "event" and watermark == FOREVER:
            return True  # history has paused, so the late limit may never come
        # Changes wait for the grace, so that they make one revision, and for their producers.
        if now.clock - (window.changed_at or 0) < rules.grace:
            return False
        if watermark < window.end + rules.grace:
            return False
        if window.revision <= rules.maximum_revisions:
            return True
        # Further changes wait for the late limit, except a first loss, which takes PROVEN back.
        doubtful = self.producers.doubtful(window.end + rules.grace)
        return not any(window.sealed_loss) and any(self._loss(window, doubtful))

    def _expire(self, final_horizon: int) -> bool:
        """Drops the windows that are past their late limit. Returns whether there were any."""
        amendable = self.timeline.amendable
        before = len(amendable)
        while amendable:
            oldest = next(iter(amendable.values()))
            if final_horizon - oldest.end <= self.timeline.rules(oldest).late_limit:
                break
            self.producers.mark_counted(oldest.start, oldest.end)
            del amendable[oldest.start]
        return len(amendable) < before

    def _forget(self) -> None:
        """Drops what no amendable or open window needs."""
        before = self.timeline.amendable_from
        self._write_off()
        self.producers.forget(before)
        self.deletions = [deletion for deletion in self.deletions if deletion.end >= before]
        self.timeline.forget_unused_policies()

    def _seal(self, window: WindowState) -> ClosedWindow:
        # An empty window is never clean, so a later one with rows needs the rejections more.
        passes_on = window.revision or (not window.unsealed_rows and self.timeline.open)
        charged = Uncharged() if passes_on else self.counters.take_uncharged()
        if charged.lost:
            window.least_loss = PossibleLoss(lost=charged.lost)
        grace = self.timeline.rules(window).grace
        doubtful = self.producers.doubtful(window.end + grace)
        window.sealed_loss, shortfalls = possible_loss(window, grace, doubtful, self.deletions)
        producers = self.producers.count(window.start, window.end, shortfalls)
        closed = ClosedWindow(
            monitor=self.name,
            start=window.start,
            end=window.end,
            revision=window.revision,
            policy=window.policy,
            rows=window.unsealed_rows,
            rejected=charged.rejected,
            too_late=charged.too_late,
            lost=window.sealed_loss.lost,
            attestation=attest(window, producers, shortfalls),
            first_offset=window.first_offset,
            last_offset=window.last_offset,
        )
        window.revision += 1
        window.unsealed_rows = 0
        return closed


def _first_start(now: Now) -> int:
    """Where the first window of live traffic begins, if a policy comes now."""
    return now.time - now.time % SECOND - SECOND
