"""A monitor's producers together: which of them windows wait for, and what they lost."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from itertools import islice

from driftseal.assembler.machine.events import UNNUMBERED, Now, ProducerHeartbeat
from driftseal.assembler.machine.producer import MOST_LOST, ProducerProgress
from driftseal.contracts import limits
from driftseal.contracts.time import FOREVER, NEVER, SECOND
from driftseal.contracts.window_policy import WindowPolicy
from driftseal.contracts.windows import Shortfall

_MOST_DEPARTED = 1_000
_NOTABLE_SILENCE = 5 * SECOND  # the SDK sends a heartbeat each second


@dataclass(slots=True)
class Producers:
    progress: dict[str, ProducerProgress] = field(default_factory=dict)
    # The next numbers of forgotten producers, so that a return is not taken for a gap.
    departed: dict[str, int] = field(default_factory=dict)
    written_off: int = 0  # missing rows that are older than every amendable window
    forgotten_timeouts: int = 0
    loss_changed: bool = False

    @property
    def any_live(self) -> bool:
        return any(producer.state == "live" for producer in self.progress.values())

    def expected(self, producer_id: str) -> int:
        """Its next number, even if it has been forgotten."""
        producer = self.progress.get(producer_id)
        return producer.expected if producer else self.departed.get(producer_id, 0)

    def has_left(self, producer_id: str) -> bool:
        """Whether it has closed, or been forgotten."""
        producer = self.progress.get(producer_id)
        return producer.state == "closed" if producer else producer_id in self.departed

    def find(self, producer_id: str, now: Now) -> ProducerProgress | None:
        """Adds one that is new. None when there is no room for it."""
        if producer_id not in self.progress and len(self.progress) < limits.PRODUCERS:
            expected = self.departed.pop(producer_id, 0)
            self.progress[producer_id] = ProducerProgress(now.clock, expected=expected)
        return self.progress.get(producer_id)

    def hear(self, producer: ProducerProgress, beat: ProducerHeartbeat, ceiling: int) -> None:
        if producer.guessed and producer.settled is None and not beat.ordered:
            # The producer is unordered, so the inferred times of its gaps are void.
            producer.gaps.merge(producer.guessed, NEVER, ceiling)
            self.written_off -= producer.guessed
            producer.guessed = 0
            self.loss_changed = True
        settled = producer.settled or 0
        producer.hear(beat, ceiling)
        if producer.gaps.reaches(settled):
            self.loss_changed = True

    def keep_alive(
        self, producer: ProducerProgress, passed: int, rules: WindowPolicy | None, now: Now
    ) -> None:
        """Notes a sign of life, unless the producer lags further than any window can wait."""
        producer.passed = max(producer.passed, passed)
        if rules and rules.clock == "wall":
            producer.lag = now.time - producer.watermark if producer.passed > NEVER else 0
            if now.time - producer.passed > rules.late_limit + rules.producer_timeout:
                return
        if producer.state != "closed":
            if producer.state == "retired":
                self.loss_changed = True
            producer.state = "live"
            producer.heard_at = now.clock
            producer.until = FOREVER

    def watermark(self, rules: WindowPolicy, now: Now, reach: int) -> int:
        """The least watermark of the live producers, or FOREVER without any.

        First retires the silent ones, which may have touched event times up to `reach`.
        """
        least = FOREVER
        for producer_id, producer in self.progress.items():
            if producer.state != "live":
                continue
            timeout = rules.producer_timeout
            if producer_id == UNNUMBERED and rules.clock == "wall":
                timeout = rules.grace  # it promises nothing, so live windows hardly wait for it
            if now.clock - producer.heard_at > timeout:
                producer.retire(rules, reach)
                self.loss_changed = True
            else:
                least = min(least, producer.watermark)
        return least

    def lagging(self, by: int) -> dict[str, int]:
        """The live producers that run more than this far behind the log, each with its lag."""
        return {
            producer_id: producer.lag
            for producer_id, producer in self.progress.items()
            if producer.state == "live" and producer.lag > by
        }

    def silent(self, clock: int) -> dict[str, int]:
        """The live producers whose heartbeats have stopped, each with how long ago."""
        silences = {}
        for producer_id, producer in self.progress.items():
            silence = clock - producer.heard_at
            sends_heartbeats = producer.settled is not None
            if silence > _NOTABLE_SILENCE and producer.state == "live" and sends_heartbeats:
                silences[producer_id] = silence
        return silences

    def watermark_without(self, excluded: Container[str]) -> int:
        """The least watermark of the other live producers, or FOREVER without any."""
        watermarks = (
            producer.watermark
            for producer_id, producer in self.progress.items()
            if producer.state == "live" and producer_id not in excluded
        )
        return min(watermarks, default=FOREVER)

    def unproven(self, until: int) -> dict[str, ProducerProgress]:
        """The numbered producers that may be unable to vouch for some time before `until`."""
        unproven = {}
        for producer_id, producer in self.progress.items():
            is_unfinished = producer.state != "closed" and producer.passed < until
            if producer_id != UNNUMBERED and (producer.gaps or is_unfinished):
                unproven[producer_id] = producer
        return unproven

    def count(self, start: int, end: int, shortfalls: Iterable[Shortfall]) -> int:
        """How many numbered producers took part in a span."""
        seen = {shortfall.producer_id for shortfall in shortfalls}
        for producer_id, producer in self.progress.items():
            if producer.took_part(start, end):
                seen.add(producer_id)
        return len(seen - {UNNUMBERED})

    def lost(self) -> int:
        missing = sum(producer.gaps.at_most() for producer in self.progress.values())
        return min(MOST_LOST, self.written_off + missing)

    def timed_out(self) -> int:
        """How many fell silent without closing. Each may have lost rows that nothing shows."""
        remembered = [name for name in self.progress if self._has_timed_out(name)]
        return self.forgotten_timeouts + len(remembered)

    def mark_counted(self, start: int, end: int) -> None:
        for producer in self.progress.values():
            if producer.gaps:
                producer.gaps.mark_counted(start, end)

    def write_off(self, before: int) -> int:
        """Gives up on missing rows older than a time. Returns how many no window has counted."""
        total_uncounted = 0
        for producer in self.progress.values():
            if not producer.gaps:
                continue
            guessed_from = FOREVER
            if producer.state == "live" and producer.settled is not None:
                guessed_from = producer.settled  # its next heartbeat will place those
            dropped, uncounted = producer.gaps.forget(before, guessed_from)
            if producer.settled is None:
                producer.guessed += dropped
            self.written_off += dropped
            total_uncounted += uncounted
        return total_uncounted

    def forget(self, before: int) -> None:
        """Drops the producers that ended before a time and have no gap left."""
        for producer_id, producer in list(self.progress.items()):
            if producer.until < before and not producer.gaps:
                self._depart(producer_id)

    def forget_all_but_numbers(self, before: int) -> None:
        """Without a policy there are no windows, but one may come while the producers count on."""
        for producer_id, producer in list(self.progress.items()):
            producer.gaps.forget(before, FOREVER)
            if not producer.gaps:
                self._depart(producer_id)

    def _has_timed_out(self, producer_id: str) -> bool:
        return producer_id != UNNUMBERED and self.progress[producer_id].state == "retired"

    def _depart(self, producer_id: str) -> None:
        if self._has_timed_out(producer_id):
            self.forgotten_timeouts += 1
        self.departed[producer_id] = self.progress.pop(producer_id).expected
        excess = max(0, len(self.departed) - _MOST_DEPARTED)
        for oldest in list(islice(self.departed, excess)):
            del self.departed[oldest]
