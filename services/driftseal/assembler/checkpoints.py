"""A partition's whole state, signed and stored, so that any assembler can resume from it."""

from dataclasses import dataclass, field
from functools import cache

from pydantic import TypeAdapter

from driftseal.assembler.holding import SpillIndex
from driftseal.assembler.machine import Partition
from driftseal.assembler.sealing import Chain
from driftseal.contracts.documents import Checkpoint
from driftseal.contracts.errors import BadEvidence
from driftseal.evidence import Archive, Signer, paths, sign


@dataclass(slots=True)
class State:
    machine: Partition = field(default_factory=Partition)
    spilled: SpillIndex = field(default_factory=dict)
    chains: dict[str, Chain] = field(default_factory=dict)


@cache
def _state_format() -> TypeAdapter[State]:
    return TypeAdapter(State)


class Checkpoints:
    """Every file's name begins with the offset at which it was written."""

    def __init__(self, archive: Archive, signer: Signer, partition: int) -> None:
        self._archive, self._signer, self._partition = archive, signer, partition
        folder = paths.partition(partition)
        self._signed, self._states, self.spills = f"{folder}/checkpoints", f"{folder}/states", f"{folder}/spills"

    def load(self) -> State:
        if not (names := self._archive.store.names(self._signed)):
            return State()
        checkpoint = self._archive.get(f"{self._signed}/{names[-1]}", Checkpoint).document
        if (checkpoint.partition, checkpoint.offset) != (self._partition, _offset(names[-1])):
            raise BadEvidence(f"{self._signed}/{names[-1]} was signed for another partition or offset")
        return _state_format().validate_json(self._archive.get_file(checkpoint.state))

    def save(self, state: State) -> None:
        offset = state.machine.next_offset
        file = self._archive.put_file(self._states, ".json", _state_format().dump_json(state), f"{offset:020}-")
        signed = sign(Checkpoint(partition=self._partition, offset=offset, state=file), self._signer)
        self._archive.put(f"{self._signed}/{offset:020}.json", signed)

        # A rival's later checkpoint may name its own spills, so only those whose windows are all sealed can go.
        held = (spilled.since_offset for windows in state.spilled.values() for spilled in windows.values())
        self._delete_before(self._signed, offset)
        self._delete_before(self._states, offset)
        self._delete_before(self.spills, min(held, default=offset) + 1)

    def _delete_before(self, folder: str, offset: int) -> None:
        for name in self._archive.store.names(folder):
            if _offset(name) < offset:
                self._archive.store.delete(f"{folder}/{name}")


def _offset(name: str) -> int:
    return int(name[:20])
