"""A partition's whole state, signed and stored, so that any assembler can resume from it."""

import json
import zlib
from dataclasses import dataclass, field
from functools import cache

from pydantic import TypeAdapter

from driftseal.assembler.chain import Chain
from driftseal.assembler.machine import Partition
from driftseal.assembler.row_buffer import SpillIndex
from driftseal.assembler.state_format import VERSION, SavedState
from driftseal.assembler.state_upgrades import upgrade
from driftseal.contracts.errors import BadEvidence, Unavailable
from driftseal.infra.evidence import Archive, Signer, paths, sign
from driftseal.infra.evidence.documents import Checkpoint


class Superseded(Unavailable):
    """The state in memory is of no more use. A restart resumes from the newest checkpoint."""


@dataclass(slots=True)
class State:
    version: int = VERSION
    machine: Partition = field(default_factory=Partition)
    spilled: SpillIndex = field(default_factory=dict)
    chains: dict[str, Chain] = field(default_factory=dict)
    # How often it was changed to agree with the store. This orders checkpoints at one offset.
    adoptions: int = 0

    @property
    def name(self) -> str:
        return f"{self.machine.next_offset:020}-{self.adoptions:06}.json"


@cache
def _state_builder() -> TypeAdapter[State]:
    return TypeAdapter(State)


def encode_state(state: State) -> bytes:
    text = SavedState.model_validate(state).model_dump_json()
    return zlib.compress(text.encode(), level=1)


def decode_state(data: bytes) -> State:
    """Reads the format of this release or of an earlier one."""
    stored = json.loads(zlib.decompress(data))
    saved = SavedState.model_validate(upgrade(stored))
    return _state_builder().validate_python(saved.model_dump())


class Checkpoints:
    """Every file's name begins with the offset at which it was written."""

    def __init__(self, archive: Archive, signer: Signer, partition: int) -> None:
        self._archive = archive
        self._signer = signer
        self._partition = partition
        self._checkpoints = paths.checkpoints(partition)
        self._states = f"{paths.partition(partition)}/states"
        self.spills = f"{paths.partition(partition)}/spills"
        self._current = ""  # the name of the checkpoint that was last loaded or saved

    def load(self) -> State:
        """The newest state, or an empty one. Raises `BadEvidence` if it does not verify."""
        self._current = self._newest()
        if not self._current:
            return State()
        try:
            checkpoint = self._archive.checkpoint(self._partition, self._current)
            data = self._archive.get_file(checkpoint.state)
        except BadEvidence:
            self.require_newest()  # a rival deletes what its own checkpoint replaces
            raise
        return decode_state(data)

    def require_newest(self) -> None:
        """Raises `Superseded` if another assembler has saved a checkpoint since."""
        if self._newest() != self._current:
            raise Superseded(f"another assembler has moved partition {self._partition} on")

    def _newest(self) -> str:
        return max(self._archive.store.names(self._checkpoints), default="")

    def save(self, state: State) -> None:
        """Stores the state, then its signed checkpoint, and then deletes what they replace."""
        store = self._archive.store
        offset = state.machine.next_offset
        prefix = f"{offset:020}-"
        file = self._archive.put_file(self._states, ".json.z", encode_state(state), prefix)
        checkpoint = Checkpoint(partition=self._partition, offset=offset, state=file)
        store.create(f"{self._checkpoints}/{state.name}", sign(checkpoint, self._signer).data)
        if not self._current:
            store.create(paths.checkpointed(self._partition), b"")
        self._current = state.name

        self._delete_before(self._checkpoints, offset)
        self._delete_before(self._states, offset)
        # A rival's later checkpoint may name spills that this one does not, so a spill goes only
        # once all the windows that it can hold are sealed.
        oldest_unsealed = offset
        for windows in state.spilled.values():
            for spilled in windows.values():
                oldest_unsealed = min(oldest_unsealed, spilled.since_offset)
        self._delete_before(self.spills, oldest_unsealed + 1)

    def _delete_before(self, folder: str, offset: int) -> None:
        for name in self._archive.store.names(folder):
            if name < f"{offset:020}":
                self._archive.store.delete(f"{folder}/{name}")
