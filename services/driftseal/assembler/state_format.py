"""A partition's state, as a checkpoint holds it.

These models are the stored format. None has a default or takes an unknown key, so a field that is
added or renamed in the state machine cannot be dropped or reset unnoticed. To change them after a
release, raise the version and add a step to `state_upgrades.py`.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict

from driftseal.contracts.window_policy import WindowPolicy
from driftseal.policy import Stop

VERSION = 2


class _Saved(BaseModel):
    model_config = ConfigDict(extra="forbid", from_attributes=True, defer_build=True)


def _as_lists(table: Any) -> Any:
    return table if isinstance(table, list) else table.tolist()


class SavedLayout(_Saved):
    numeric: tuple[str, ...]
    categorical: tuple[str, ...]
    output: bool
    topk: bool
    embedding: bool
    embeddings: tuple[str, ...] = ()


class SavedPolicy(_Saved):
    digest: str
    version: int
    rules: WindowPolicy
    layout: SavedLayout
    stopped: Stop | None


class SavedLoss(_Saved):
    lost: int
    timed_out: int
    offsets_lost: int
    lost_at_least: int


class SavedCharges(_Saved):
    rejected: dict[str, int]
    too_late: int


class SavedWindow(_Saved):
    start: int
    end: int
    policy: str
    revision: int
    unsealed_rows: int
    unnumbered_rows: int
    first_offset: int | None
    last_offset: int | None
    sealed_loss: SavedLoss
    least_loss: SavedLoss
    changed_at: int | None
    charges: SavedCharges


class SavedEra(_Saved):
    start: int
    policy: str


class SavedTimeline(_Saved):
    eras: list[SavedEra]
    policies: dict[str, SavedPolicy]
    closed_until: int
    open: dict[int, SavedWindow]
    amendable: dict[int, SavedWindow]


class SavedGaps(_Saved):
    runs: Annotated[list[tuple[int, int, int, int, int]], BeforeValidator(_as_lists)]
    merged: int
    merged_span: tuple[int, int]
    merged_counted: bool


class SavedLateStream(_Saved):
    latest: int
    heard_at: int
    is_steady: bool


class SavedProducer(_Saved):
    heard_at: int
    state: Literal["live", "closed", "retired"]
    expected: int
    previous_time: int
    gaps: SavedGaps
    settled: int | None
    first: int
    until: int
    passed: int
    furthest: int
    ordered: bool
    guessed: int
    late_stream: SavedLateStream | None
    lag: int
    runs: dict[int, int]


class SavedProducers(_Saved):
    progress: dict[str, SavedProducer]
    departed: dict[str, int]
    written_off: int
    forgotten_timeouts: int
    loss_changed: bool


class SavedCounters(_Saved):
    accepted: int
    too_late: int
    rejected: dict[str, int]
    last_rejected_offsets: dict[str, int]


class SavedDeletion(_Saved):
    offsets: int
    start: int
    end: int


class SavedHorizon(_Saved):
    event_time: int
    log_time: int


class SavedMonitor(_Saved):
    name: str
    timeline: SavedTimeline
    producers: SavedProducers
    counters: SavedCounters
    deletions: list[SavedDeletion]
    latest: int
    changed: list[int]
    is_forwarded: bool
    unconfirmed_horizon: SavedHorizon
    uncharged: SavedCharges
    uncharged_lost: int
    last_filled: int | None


class SavedPartition(_Saved):
    next_offset: int
    time: int | None
    clock: int
    monitors: dict[str, SavedMonitor]
    without_policy: int
    unclaimed: SavedCounters
    offsets_lost: int
    forwarded_until: dict[int, int]


class SavedPiece(_Saved):
    path: str
    start: int
    size: int
    sha256: str
    merges: int


class SavedSpill(_Saved):
    since_offset: int
    pieces: list[SavedPiece]


class SavedOutcomes(_Saved):
    stored: int
    duplicate: int
    unreadable: int
    reused_id: int


class SavedLink(_Saved):
    sequence: int
    digest: str
    outcomes: SavedOutcomes


class SavedChain(_Saved):
    length: int
    head: str | None
    links: dict[int, SavedLink]
    outcomes: SavedOutcomes


class SavedState(_Saved):
    version: Literal[2]
    machine: SavedPartition
    spilled: dict[str, dict[int, SavedSpill]]
    chains: dict[str, SavedChain]
    adoptions: int
