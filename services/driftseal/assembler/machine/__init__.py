"""The window state machine.

Its state is a function of one partition's records: it has no I/O, no clock and no rows.
"""

from driftseal.assembler.machine.events import (
    Activation,
    ActivePolicy,
    Arrivals,
    ClosedWindow,
    Placement,
    PossibleLoss,
    ProducerHeartbeat,
    Step,
    StoredWindow,
)
from driftseal.assembler.machine.partition import TICK_INTERVAL, Partition

__all__ = [
    "TICK_INTERVAL",
    "Activation",
    "ActivePolicy",
    "Arrivals",
    "ClosedWindow",
    "Partition",
    "Placement",
    "PossibleLoss",
    "ProducerHeartbeat",
    "Step",
    "StoredWindow",
]
