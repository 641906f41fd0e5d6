"""All monitors of one partition, moved a step at a time."""

from dataclasses import dataclass, field

from driftseal.assembler.machine.counters import Counters
from driftseal.assembler.machine.events import ClosedWindow, Now, Placement, Step, StoredWindow
from driftseal.assembler.machine.monitor import MonitorState
from driftseal.assembler.machine.placing import RowPlacer
from driftseal.contracts import limits
from driftseal.contracts.time import DAY, FOREVER, SECOND

TICK_INTERVAL = SECOND
_LONGEST_STEP = 2 * TICK_INTERVAL  # a longer wait was an outage, which times nobody out
_LONGEST_FORWARDING_WAIT = 7 * DAY  # Kafka's default retention


@dataclass(slots=True)
class Partition:
    next_offset: int = 0
    time: int | None = None
    clock: int = 0
    monitors: dict[str, MonitorState] = field(default_factory=dict)
    without_policy: int = 0  # how many of the monitors
    unclaimed: Counters = field(default_factory=Counters)  # records of no monitor known here
    offsets_lost: int = 0
    # For each other partition, the log time up to which its records have been forwarded.
    forwarded_until: dict[int, int] = field(default_factory=dict)

    def apply(self, step: Step) -> tuple[list[Placement], list[ClosedWindow]]:
        """Returns where the step's rows go, and the windows that close once they are there."""
        now = self._move_time(step)
        for activation in step.activations:
            monitor = self._monitor_with_policy(activation.monitor)
            monitor.activate(activation, now)
        if step.deleted:
            self.offsets_lost += step.deleted
            for monitor in self.monitors.values():
                monitor.lose_offsets(step.deleted, now)
        placements = self._accept(step, now)
        closed = [window for monitor in self.monitors.values() for window in monitor.advance(now)]
        return placements, closed

    def adopt(self, stored: StoredWindow) -> list[int]:
        """Returns the starts of the monitor's open windows whose rows are to be dropped."""
        monitor = self._monitor_with_policy(stored.monitor)
        dropped = monitor.adopt(stored, self.clock)
        if monitor.rules is None:
            self.without_policy += 1
        return dropped

    def _move_time(self, step: Step) -> Now:
        previous = step.time if self.time is None else self.time
        self.clock += min(max(step.time - previous, 0), _LONGEST_STEP)
        self.time = step.time
        self.next_offset = step.next_offset
        for partition in step.other_partitions:
            self.forwarded_until.setdefault(partition, previous)
        for forwarding in step.forwardings:
            for partition, time in forwarding.read_until.items():
                known = self.forwarded_until.get(partition, time)
                self.forwarded_until[partition] = max(known, time)
        slowest = min(self.forwarded_until.values(), default=FOREVER)
        return Now(step.time, self.clock, max(slowest, step.time - _LONGEST_FORWARDING_WAIT))

    def _accept(self, step: Step, now: Now) -> list[Placement]:
        placements: list[Placement] = []
        placers: dict[str, RowPlacer] = {}

        def placer_of(monitor: MonitorState) -> RowPlacer:
            if monitor.name not in placers:
                placers[monitor.name] = RowPlacer(monitor, now)
            return placers[monitor.name]

        for arrivals in step.arrivals:
            monitor = self._monitor(arrivals.monitor)
            if monitor:
                placements += placer_of(monitor).accept(arrivals)
            else:
                last_offset = int(arrivals.offsets[-1])
                self.unclaimed.reject("no_policy", len(arrivals.offsets), last_offset)
        for beat in step.heartbeats:
            monitor = self._monitor(beat.monitor)
            if monitor and monitor.is_job:
                monitor.hear_job(beat, now)
            elif monitor:
                monitor.hear(beat, now)
        for rejection in step.rejections:
            monitor = self.monitors.get(rejection.monitor or "")
            if monitor:
                placer_of(monitor).reject(rejection)
            else:
                self.unclaimed.reject(rejection.reason, rejection.rows, rejection.offset)
        for placer in placers.values():
            placer.charge()
        for forwarding in step.forwardings:
            for name in self.monitors.keys() & forwarding.monitors:
                self.monitors[name].is_forwarded = True
        return placements

    def _monitor(self, name: str) -> MonitorState | None:
        """Adds one that is new. None when there is no room for another without a policy."""
        if name not in self.monitors and self.without_policy < limits.MONITORS_WITHOUT_POLICY:
            self.monitors[name] = MonitorState(name)
            self.without_policy += 1
        return self.monitors.get(name)

    def _monitor_with_policy(self, name: str) -> MonitorState:
        """One that is about to get a policy, and so no longer counts against that limit."""
        if name not in self.monitors:
            self.monitors[name] = MonitorState(name)
        elif self.monitors[name].rules is None:
            self.without_policy -= 1
        return self.monitors[name]
