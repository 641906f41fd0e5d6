"""The window state machine, driven by hand. Times are in seconds from a round start."""

import numpy as np

from driftseal.assembler.machine import (
    Activation,
    ActivePolicy,
    Arrivals,
    Partition,
    ProducerHeartbeat,
    Step,
)
from driftseal.contracts.time import SECOND
from driftseal.contracts.window_policy import WindowPolicy
from driftseal.rows.layout import Layout
from tests.support.samples import MONITOR, START, window_rules

RULES = {
    "length": "10s",
    "clock": "wall",
    "grace": "2s",
    "producer_timeout": "20s",
    "late_limit": "60s",
}


def instant(seconds):
    return START + round(seconds * SECOND)


class Timeline:
    def __init__(self, **rules):
        self.machine = Partition()
        self.now = 1
        self.offset = 0
        self.closed = []
        self.activate(1, **rules)

    @property
    def monitor(self):
        return self.machine.monitors[MONITOR]

    def step(self, **events):
        self.offset += 1
        _, closed = self.machine.apply(Step(instant(self.now), self.offset, **events))
        self.closed += closed

    def activate(self, version, stopped=None, **rules):
        window_policy = WindowPolicy(**window_rules(**RULES | rules))
        policy = ActivePolicy(f"v{version}", version, window_policy, Layout(), stopped)
        self.step(activations=[Activation(MONITOR, policy, self.offset)])

    def rows(self, producer, times_by_sequence):
        sequences = np.array(list(times_by_sequence))
        times = np.array([instant(seconds) for seconds in times_by_sequence.values()])
        offsets = np.full(len(times), self.offset)
        producers = [(producer, np.arange(len(times)))]
        self.step(arrivals=[Arrivals(MONITOR, offsets, times, sequences, producers, {})])

    def beat(self, producer, count, span=None, since=0, ordered=True, closing=False):
        earliest, latest = map(instant, span) if span else (None, None)
        beat = ProducerHeartbeat(
            MONITOR, producer, instant(self.now), count, since, earliest, latest, ordered, closing
        )
        self.step(heartbeats=[beat])

    def wait(self, until, **counts):
        """A tick each second, and a heartbeat from each named producer."""
        while self.now < until:
            self.now += 1
            self.step()
            for producer, count in counts.items():
                self.beat(producer, count, since=count)

    def lagging(self):
        lags = self.monitor.lagging(self.machine.time, self.machine.clock)
        return {producer: lag / SECOND for producer, lag in lags.items()}

    def windows(self):
        """Start, end, revision, rows and completeness of each closing."""
        return [
            (
                (c.start - START) / SECOND,
                (c.end - START) / SECOND,
                c.revision,
                c.rows,
                c.attestation.completeness,
            )
            for c in self.closed
        ]
