"""All monitors of one partition, moved a step at a time."""

from dataclasses import dataclass, field

from driftseal.assembler.machine.books import Books
from driftseal.assembler.machine.events import Closing, Now, Placement, Sealed, Step
from driftseal.assembler.machine.monitor import Monitor
from driftseal.contracts import limits
from driftseal.contracts.time import SECOND

TICK_INTERVAL = SECOND
_LONGEST_STEP = 2 * TICK_INTERVAL  # a longer wait was an outage, which times nobody out


@dataclass(slots=True)
class Partition:
    next_offset: int = 0
    time: int | None = None
    clock: int = 0
    monitors: dict[str, Monitor] = field(default_factory=dict)
    without_policy: int = 0
    unclaimed: Books = field(default_factory=Books)  # records that name no monitor known here
    offsets_lost: int = 0

    def apply(self, step: Step) -> tuple[list[Placement], list[Closing]]:
        """Rows are placed before windows close."""
        if self.time is not None:
            self.clock += min(max(step.time - self.time, 0), _LONGEST_STEP)
        self.time, self.next_offset = step.time, step.next_offset
        now = Now(step.time, self.clock)

        for activation in step.activations:
            known = self.monitors.get(activation.monitor)
            self.without_policy -= known is not None and known.rules is None
            self.monitors.setdefault(activation.monitor, Monitor(activation.monitor)).activate(activation, now)
        if step.deleted:
            self.offsets_lost += step.deleted
            for each in self.monitors.values():
                each.lose_offsets(step.deleted, now)

        placements: list[Placement] = []
        for arrivals in step.arrivals:
            if monitor := self._monitor(arrivals.monitor):
                placements += monitor.accept(arrivals, now)
            else:
                self.unclaimed.reject("no_policy", len(arrivals.offsets), int(arrivals.offsets[-1]))
        for beat in step.heartbeats:
            if monitor := self._monitor(beat.monitor):
                monitor.hear(beat, now)
        for refusal in step.refusals:
            monitor = self.monitors.get(refusal.monitor or "")
            (monitor.books if monitor else self.unclaimed).reject(refusal.reason, 1, refusal.offset)

        return placements, [closing for each in self.monitors.values() for closing in each.advance(now)]

    def adopt(self, sealed: Sealed) -> list[int]:
        """Returns the starts of the monitor's open windows whose rows are to be dropped."""
        known = self.monitors.get(sealed.monitor)
        self.without_policy -= known is not None and known.rules is None
        monitor = self.monitors.setdefault(sealed.monitor, Monitor(sealed.monitor))
        dropped = monitor.adopt(sealed, self.clock)
        self.without_policy += monitor.rules is None
        return dropped

    def _monitor(self, name: str) -> Monitor | None:
        if name not in self.monitors and self.without_policy < limits.MONITORS_WITHOUT_POLICY:
            self.monitors[name] = Monitor(name)
            self.without_policy += 1
        return self.monitors.get(name)
