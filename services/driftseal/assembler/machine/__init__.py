"""The window state machine. Its state is a function of one partition's records: no I/O, no clock, no rows."""

from driftseal.assembler.machine.events import (
    Activation,
    Arrivals,
    Closing,
    Doubt,
    Heartbeat,
    Placement,
    Sealed,
    Step,
    Terms,
)
from driftseal.assembler.machine.partition import TICK_INTERVAL, Partition

__all__ = [
    "TICK_INTERVAL",
    "Activation",
    "Arrivals",
    "Closing",
    "Doubt",
    "Heartbeat",
    "Partition",
    "Placement",
    "Sealed",
    "Step",
    "Terms",
]
