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
    adoptions: int = 0  # how often it was changed to agree with the store, which orders checkpoints at one offset

    @property
    def name(self) -> str:
        return f"{self.machine.next_offset:020}-{self.adoptions:06}.json"


@cache
def _state_builder() -> TypeAdapter[State]:
    return TypeAdapter(State)


def encode_state(state: State) -> bytes:
    return zlib.compress(SavedState.model_validate(state).model_dump_json().encode(), 1)


def decode_state(data: bytes) -> State:
    """Reads the format of this release or of an earlier one."""
    saved = SavedState.model_validate(upgrade(json.loads(zlib.decompress(data))))
    return _state_builder().validate_python(saved.model_dump())


class Checkpoints:
    """Every file's name begins with the offset at which it was written."""

    def __init__(self, archive: Archive, signer: Signer, partition: int) -> None:
        self._archive, self._signer, self._partition = archive, signer, partition
        folder = paths.partition(partition)
        self._signed, self._states, self.spills = (
            paths.checkpoints(partition),
            f"{folder}/states",
            f"{folder}/spills",
        )
        self._standing_on = ""

    def load(self) -> State:
        self._standing_on = self._newest()
        if not self._standing_on:
            return State()
        try:
            checkpoint = self._archive.checkpoint(self._partition, self._standing_on)
            data = self._archive.get_file(checkpoint.state)
        except BadEvidence:
            self.require_newest()  # a rival deletes what its own checkpoint replaces
            raise
        return decode_state(data)

    def require_newest(self) -> None:
        if self._newest() != self._standing_on:
            raise Superseded(f"another assembler has moved partition {self._partition} on")

    def _newest(self) -> str:
        return max(self._archive.store.names(self._signed), default="")

    def save(self, state: State) -> None:
        offset = state.machine.next_offset
        file = self._archive.put_file(
            self._states, ".json.z", encode_state(state), f"{offset:020}-"
        )
        signed = sign(
            Checkpoint(partition=self._partition, offset=offset, state=file), self._signer
        )
        self._archive.store.create(f"{self._signed}/{state.name}", signed.data)
        if not self._standing_on:
            self._archive.store.create(paths.checkpointed(self._partition), b"")
        self._standing_on = state.name

        # A rival's later checkpoint may name its own spills, so only those whose windows are all sealed can go.
        held = (
            spilled.since_offset
            for windows in state.spilled.values()
            for spilled in windows.values()
        )
        self._delete_before(self._signed, offset)
        self._delete_before(self._states, offset)
        self._delete_before(self.spills, min(held, default=offset) + 1)

    def _delete_before(self, folder: str, offset: int) -> None:
        for name in self._archive.store.names(folder):
            if name < f"{offset:020}":
                self._archive.store.delete(f"{folder}/{name}")
