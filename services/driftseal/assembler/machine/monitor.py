"""One monitor's state, and when its windows close or are amended."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from driftseal.assembler.machine import jobs
from driftseal.assembler.machine.attestation import Deletion, attest, possible_loss
from driftseal.assembler.machine.counters import Charges, Counters
from driftseal.assembler.machine.events import (
    Activation,
    ClosedWindow,
    Integers,
    Now,
    PossibleLoss,
    ProducerHeartbeat,
    StoredWindow,
)
from driftseal.assembler.machine.producer import ProducerProgress
from driftseal.assembler.machine.producers import Producers
from driftseal.assembler.machine.timeline import Timeline, WindowState
from driftseal.contracts.idleness import REST_PERIOD, may_rest
from driftseal.contracts.time import FOREVER, NEVER, SECOND, first_window_start
from driftseal.contracts.window_policy import WindowPolicy

_USUAL_FORWARDING_DELAY = 10 * SECOND
_NOTABLE_LAG = 5 * SECOND  # beyond the grace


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
    latest: int = NEVER  # the greatest event time accepted, or turned away during a stop
    changed: set[int] = field(default_factory=set)  # starts of windows that await a revision
    is_forwarded: bool = False  # whether some of its records have reached other partitions
    unconfirmed_horizon: Horizon = _NO_HORIZON  # until forwarding has passed its log time
    uncharged: Charges = field(default_factory=Charges)  # whose window is not known yet
    uncharged_lost: int = 0  # rows whose loss showed after their own window was final
    last_filled: int | None = None  # the start of the last accepted row's window, until its seal

    @property
    def rules(self) -> WindowPolicy | None:
        policy = self.timeline.current
        return policy.rules if policy else None

    @property
    def is_job(self) -> bool:
        return self.rules is not None and self.rules.clock == "run"

    # What comes in

    def activate(self, activation: Activation, now: Now) -> None:
        newest = self.timeline.newest
        policy = activation.policy
        if newest is None or policy.version > newest.version:
            start = first_window_start(now.time)
            self._end_rest(now)
            if policy.stopped:
                self.timeline.cut_short(_next_second(max(now.time, self.latest)), "wall")
                self.timeline.cut_short(_next_second(self.timeline.run_time(now.time)), "run")
            elif newest and newest.stopped:
                # No window may span rows that were turned away, or be charged with them.
                start = max(start, _next_second(self.latest))
                self.uncharged = Charges()
            self.timeline.activate(policy, start, self.producers.any_live)
            if newest is None and policy.rules.clock == "event":
                # History's windows reach back, so rows that came before the policy are missing.
                self.producers.departed.clear()
        elif policy.digest != newest.digest:
            self.counters.reject("older_policy", 1, activation.offset)

    def lose_offsets(self, count: int, now: Now) -> None:
        if self.rules is None:
            return
        start = self.timeline.closed_until
        # In history, how far the deleted rows went shows only when the next ones come.
        end = FOREVER if self.rules.clock == "event" else max(now.time, start)
        self.deletions.append(Deletion(count, start, end))

    def hear(self, beat: ProducerHeartbeat, now: Now) -> None:
        producer = self.producers.find(beat.producer_id, now)
        if producer is None:
            return
        rules = self.rules
        producer.resume(beat.numbered, now.clock)
        if self.is_job:
            jobs.note_run(producer, beat.numbered, self.timeline, now.time)
        self.producers.hear(producer, beat, self.ceiling(now))
        if rules and rules.clock == "event":
            passed = NEVER if beat.latest is None else min(beat.latest, self.latest)
            until = self.latest
            producer.late_stream = None
        else:
            passed = min(beat.time, now.time)
            until = passed
            producer.first = min(producer.first, passed)
            producer.furthest = max(producer.furthest, min(beat.time, self.ceiling(now)))
            if rules:
                producer.follow_late_stream(beat, rules, now)
        self.producers.keep_alive(producer, passed, rules, now)
        if beat.closing and beat.numbered >= producer.expected:  # or it is a late copy
            if producer.state == "retired":
                self.producers.loss_changed = True
            producer.state = "closed"
            producer.until = max(until, producer.previous_time)

    def hear_job(self, beat: ProducerHeartbeat, now: Now) -> None:
        time = self.timeline.run_time(now.time)
        beat = jobs.as_arrived(beat, self.timeline, self.producers, time)
        self.hear(beat, now._replace(time=time))

    def adopt(self, stored: StoredWindow, clock: int) -> list[int]:
        """Takes a stored window as it stands.

        Returns the starts of the open windows that it displaces, whose rows are now too late.
        """
        displaced = self.timeline.adopt(stored)
        displaced_rows = sum(window.unsealed_rows for window in displaced)
        self.counters.accepted += stored.added_rows - displaced_rows
        self.counters.too_late += displaced_rows
        self.uncharged.too_late += displaced_rows
        for each in displaced:
            each.charges.move_to(self.uncharged)
        window = self.timeline.amendable.get(stored.start)
        if window:
            window.revision = stored.revision + 1
            window.sealed_loss = stored.loss
            window.least_loss = stored.loss
            window.charges = Charges()  # the stored manifest has counted them
            window.unnumbered_rows = max(window.unnumbered_rows, stored.unnumbered_rows)
            self._mark_changed(window, clock)
        if self.last_filled is not None and self.last_filled < stored.end:
            self.last_filled = None
        return [window.start for window in displaced]

    def ceiling(self, now: Now) -> int:
        """The greatest event time that is accepted."""
        return now.time + (self.rules.maximum_future if self.rules else 0)

    def fill(self, window: WindowState, offsets: Integers, now: Now) -> None:
        """Counts accepted rows into a window."""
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
        if rules is None or self.timeline.stopped:
            return self._idle(now)
        if rules.clock == "run":
            time = self.timeline.run_time(now.time)
            watermark = self.producers.watermark(rules, now, reach=time)
            final_horizon = min(watermark, time) - rules.grace
            horizon = final_horizon
            if self.timeline.open and jobs.has_ended(self.producers, now.clock, rules.grace):
                horizon = _next_second(time)
                self.timeline.cut_short(horizon, "run")
        elif rules.clock == "wall":
            watermark = self.producers.watermark(rules, now, reach=now.time)
            if self.is_forwarded:
                watermark = min(watermark, now.forwarded_until)
            horizon = min(watermark, now.time) - rules.grace
            final_horizon = min(horizon, now.forwarded_until - rules.grace)
            if self._rests(rules):
                horizon -= horizon % REST_PERIOD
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

    def lagging(self, time: int, clock: int) -> dict[str, int]:
        """The producers that its windows wait for, each with how long it lags or is silent."""
        lags = {}
        if self.rules and self.rules.clock == "wall":
            lags = self.producers.lagging(self.rules.grace + _NOTABLE_LAG)
        for producer_id, silence in self.silent_blockers(time, clock).items():
            lags[producer_id] = max(silence, lags.get(producer_id, 0))
        return lags

    def silent_blockers(self, time: int, clock: int) -> dict[str, int]:
        """The silent producers that hold back a window which is otherwise due."""
        silent = self.producers.silent(clock)
        if not silent or self.rules is None:
            return {}
        if self.rules.clock == "wall":
            end = self.timeline.next_end()
            reached = time
        else:
            end = min((window.end for window in self.timeline.open.values()), default=FOREVER)
            reached = self.producers.watermark_without(silent)
        due_at = end + self.rules.grace
        if end == FOREVER or reached < due_at:
            return {}
        return {
            producer_id: silence
            for producer_id, silence in silent.items()
            if self.producers.progress[producer_id].watermark < due_at
        }

    def _rests(self, rules: WindowPolicy) -> bool:
        timeline = self.timeline
        if timeline.open or len(timeline.eras) > 1:
            return False
        return may_rest(rules, timeline.closed_until - max(self.latest, timeline.eras[0].start))

    def _end_rest(self, now: Now) -> None:
        """Opens the last window that is due, so that a new policy does not reach back over it."""
        rules = self.rules
        if rules and self._rests(rules):
            due = now.time - rules.grace - rules.length
            if due >= self.timeline.closed_until:
                self.timeline.open_window_at(due)

    def _idle(self, now: Now) -> list[ClosedWindow]:
        """Without a policy, or under a stopped one. Revisions that wait are made at once."""
        revisions = list(self._revise(now, FOREVER, FOREVER))
        if self._expire(FOREVER):
            self._forget()
        self.producers.forget_all_but_numbers(first_window_start(now.time))
        return revisions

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
        unproven = self.producers.unproven(self.timeline.closed_until + grace)
        for window in self.timeline.amendable.values():
            if self._loss(window, unproven) != window.sealed_loss:
                self._mark_changed(window, now.clock)

    def _write_off(self) -> None:
        """Charges to the next window a loss that showed too late for its own."""
        self.uncharged_lost += self.producers.write_off(self.timeline.amendable_from)

    def _loss(self, window: WindowState, unproven: Mapping[str, ProducerProgress]) -> PossibleLoss:
        grace = self.timeline.rules(window).grace
        loss, _ = possible_loss(window, grace, unproven, self.deletions)
        return loss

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
            unproven = self.producers.unproven(window.end + rules.grace)
            if window.unsealed_rows or self._loss(window, unproven) != window.sealed_loss:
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
        unproven = self.producers.unproven(window.end + rules.grace)
        return not any(window.sealed_loss) and any(self._loss(window, unproven))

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
        self._charge_leftovers(window)
        grace = self.timeline.rules(window).grace
        unproven = self.producers.unproven(window.end + grace)
        window.sealed_loss, shortfalls = possible_loss(window, grace, unproven, self.deletions)
        producers = self.producers.count(window.start, window.end, shortfalls)
        closed = ClosedWindow(
            monitor=self.name,
            start=window.start,
            end=window.end,
            revision=window.revision,
            policy=window.policy,
            rows=window.unsealed_rows,
            rejected=window.charges.rejected,
            too_late=window.charges.too_late,
            lost=window.sealed_loss.lost,
            attestation=attest(window, producers, shortfalls),
            first_offset=window.first_offset,
            last_offset=window.last_offset,
        )
        window.revision += 1
        window.unsealed_rows = 0
        window.charges = Charges()
        return closed

    def _charge_leftovers(self, window: WindowState) -> None:
        """Before a seal, gives the window what has found no other."""
        is_first_seal = window.revision == 0
        is_live = self.timeline.rules(window).clock == "wall"
        if window.start == self.last_filled:
            self.last_filled = None
            self.uncharged.move_to(window.charges)
        elif is_first_seal and (is_live or not self.timeline.open):
            self.uncharged.move_to(window.charges)

        if not is_first_seal or not self.uncharged_lost:
            return
        # An empty window is never clean, so a later one with rows needs the loss more.
        rows_follow = any(later.unsealed_rows for later in self.timeline.open.values())
        if window.unsealed_rows or not rows_follow:
            window.least_loss = PossibleLoss(lost=self.uncharged_lost)
            self.uncharged_lost = 0


def _next_second(time: int) -> int:
    return time - time % SECOND + SECOND
