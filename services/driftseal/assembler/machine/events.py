"""What goes into the state machine, and what comes out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from driftseal.contracts.window_policy import WindowPolicy
from driftseal.contracts.windows import Attestation
from driftseal.policy import Policy, Stop
from driftseal.rows.layout import Layout

Integers = NDArray[np.int64]
UNNUMBERED = ""  # the producer id shared by all envelopes that carry no sequence number
REFUSED = "refused"  # the reason for rows that the gateway would not take


class Now(NamedTuple):
    time: int
    """The log's append time, which may step backwards."""
    clock: int
    """The time that counts towards timeouts. It never goes back, and it skips outages."""
    forwarded_until: int
    """Records that reached other partitions before this log time have been forwarded here."""


@dataclass(frozen=True, slots=True)
class ActivePolicy:
    """What the assembler needs of a policy."""

    digest: str
    version: int
    rules: WindowPolicy
    layout: Layout
    stopped: Stop | None = None

    @classmethod
    def of(cls, digest: str, policy: Policy) -> Self:
        _, rules = policy.require_publishable()
        return cls(digest, policy.version, rules, policy.layout, policy.stopped)


class Activation(NamedTuple):
    monitor: str
    policy: ActivePolicy
    offset: int


class ProducerHeartbeat(NamedTuple):
    """The fields of heartbeat.avsc, where `numbered` is called `count`."""

    monitor: str
    producer_id: str
    time: int
    numbered: int
    since: int
    earliest: int | None
    latest: int | None
    ordered: bool
    closing: bool


class Forwarding(NamedTuple):
    """How far an assembler has read other partitions, and whose records it forwarded here."""

    read_until: Mapping[int, int]  # log time, by partition
    monitors: Sequence[str]


class Arrivals(NamedTuple):
    """One monitor's envelopes in one step, in the log's order."""

    monitor: str
    offsets: Integers  # the rows of a batch record share one
    times: Integers
    sequences: Integers
    producers: list[tuple[str, NDArray[np.intp]]]  # each producer id, with its positions here
    faults: Mapping[str, NDArray[np.bool_]]  # by reason, those that are to be rejected


class Rejection(NamedTuple):
    """Rows that cannot be used. Only their reason and offset are kept."""

    monitor: str | None
    reason: str
    offset: int
    rows: int = 1


@dataclass(slots=True)
class Step:
    """A run of records that the machine takes as one."""

    time: int
    next_offset: int
    deleted: int = 0  # offsets just before the run that retention took unread
    other_partitions: Sequence[int] = ()
    activations: list[Activation] = field(default_factory=list)
    arrivals: list[Arrivals] = field(default_factory=list)
    heartbeats: list[ProducerHeartbeat] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    forwardings: list[Forwarding] = field(default_factory=list)


class PossibleLoss(NamedTuple):
    """Why a window is INCOMPLETE. All zero for one that is not."""

    lost: int = 0  # missing rows that can belong to it
    timed_out: int = 0  # producers
    offsets_lost: int = 0
    lost_at_least: int = 0  # missing rows that can belong to no other window


class StoredWindow(NamedTuple):
    """A manifest in the store that this state did not lead to."""

    monitor: str
    start: int
    end: int
    revision: int
    policy_digest: str
    policy: ActivePolicy | None  # unless it cannot be read
    added_rows: int  # beyond those of the revision before
    unnumbered_rows: int
    loss: PossibleLoss


class Placement(NamedTuple):
    """These of a monitor's arrivals belong to the window that begins at `start`."""

    monitor: str
    start: int
    layout: Layout
    positions: NDArray[np.intp]


@dataclass(frozen=True, slots=True)
class ClosedWindow:
    """A window to seal. In a revision, `rows`, `rejected` and `too_late` add to the one before."""

    monitor: str
    start: int
    end: int
    revision: int
    policy: str
    rows: int
    rejected: dict[str, int]
    too_late: int
    lost: int
    attestation: Attestation
    first_offset: int | None
    last_offset: int | None
