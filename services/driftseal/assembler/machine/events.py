"""What goes into the state machine, and what comes out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from driftseal.contracts.documents import Attestation
from driftseal.contracts.policy import Policy
from driftseal.contracts.policy.window import WindowPolicy
from driftseal.rows.layout import Layout

Integers = NDArray[np.int64]
UNNUMBERED = ""  # the producer id shared by all envelopes that carry no sequence number


class Now(NamedTuple):
    time: int  # the log's append time, which may step backwards
    clock: int  # time that counts towards timeouts: it never goes back, and skips outages


@dataclass(frozen=True, slots=True)
class Terms:
    """What the assembler needs of a policy."""

    digest: str
    version: int
    rules: WindowPolicy
    layout: Layout

    @classmethod
    def of(cls, digest: str, policy: Policy) -> Self:
        return cls(digest, policy.version, policy.require_publishable()[1], Layout.of(policy))


class Activation(NamedTuple):
    monitor: str
    terms: Terms
    offset: int


class Heartbeat(NamedTuple):
    """As in heartbeat.avsc."""

    monitor: str
    producer_id: str
    time: int
    numbered: int
    since: int
    earliest: int | None
    latest: int | None
    ordered: bool
    closing: bool


class Arrivals(NamedTuple):
    """One monitor's envelopes in one step, in the log's order."""

    monitor: str
    offsets: Integers
    times: Integers
    sequences: Integers
    producers: list[tuple[str, NDArray[np.intp]]]  # each producer id, with its positions here
    faults: Mapping[str, NDArray[np.bool_]]  # by reason, those that are to be rejected


class Refusal(NamedTuple):
    """A record that is no usable envelope. Only its reason and offset are kept."""

    monitor: str | None
    reason: str
    offset: int


@dataclass(slots=True)
class Step:
    """A run of records that the machine takes as one."""

    time: int
    next_offset: int
    deleted: int = 0
    activations: list[Activation] = field(default_factory=list)
    arrivals: list[Arrivals] = field(default_factory=list)
    heartbeats: list[Heartbeat] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)


class Doubt(NamedTuple):
    """Why a window is INCOMPLETE."""

    lost: int = 0
    timed_out: int = 0
    offsets_lost: int = 0


class Sealed(NamedTuple):
    """A manifest in the store that this state did not lead to. `rows` is what it added to the revision before."""

    monitor: str
    start: int
    end: int
    revision: int
    policy: str
    terms: Terms | None  # unless its policy cannot be read
    rows: int
    unnumbered_rows: int
    doubt: Doubt


class Placement(NamedTuple):
    """These of a monitor's arrivals belong to the window that begins at `start`."""

    monitor: str
    start: int
    layout: Layout
    positions: NDArray[np.intp]


@dataclass(frozen=True, slots=True)
class Closing:
    """A window, or a revision of one, to seal. `rows`, `rejected` and `too_late` add to the revision before."""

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
