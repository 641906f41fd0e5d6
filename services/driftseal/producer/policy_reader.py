"""Reads a monitor's declaration from the evidence store, also for forked children."""

import mmap
import pickle
import zlib
from dataclasses import replace

from driftseal.contracts import limits
from driftseal.contracts.settings import Settings
from driftseal.infra.evidence import Archive
from driftseal.producer.declaration import published_declaration
from driftseal_client.declaration import Declaration


class _SharedDeclaration:
    """The newest declaration, in memory that forked children share."""

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, 2 * limits.ENVELOPE_BYTES)

    def write(self, declaration: Declaration) -> None:
        without_caches = replace(declaration)
        data = zlib.compress(pickle.dumps(without_caches))
        self._memory[: len(data)] = data

    def read(self) -> Declaration:
        """zlib's checksum refuses what is absent or half written."""
        declaration: Declaration = pickle.loads(zlib.decompress(self._memory))
        return declaration


class PolicyReader:
    """One process's. `in_parent` is that of the process from which it was forked."""

    def __init__(self, monitor: str, settings: Settings, in_parent: "PolicyReader | None") -> None:
        self._monitor = monitor
        self._settings = settings
        self._archive: Archive | None = None
        # An object store's client hangs after a fork, so a child learns from its parent instead.
        self._asks_parent = in_parent is not None and settings.uses_object_store
        self._shared: _SharedDeclaration
        if in_parent and self._asks_parent:
            self._shared = in_parent._shared
        else:
            self._shared = _SharedDeclaration()

    def __call__(self) -> Declaration:
        if self._asks_parent:
            return self._shared.read()
        if self._archive is None:
            self._archive = Archive.open(self._settings)
        declaration = published_declaration(self._archive, self._monitor).declaration
        self._shared.write(declaration)
        return declaration
