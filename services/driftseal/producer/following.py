"""The thread that keeps a producer's declaration in step with the published policy."""

import logging
import mmap
import pickle
import threading
import zlib
from collections.abc import Callable
from dataclasses import replace

from driftseal.contracts import limits
from driftseal.contracts.errors import DriftsealError
from driftseal.contracts.settings import Settings
from driftseal.contracts.time import SECOND
from driftseal.infra.evidence import Archive
from driftseal.producer.declaration import Declaration, published_declaration

log = logging.getLogger(__name__)

_FOLLOW_SECONDS = limits.POLICY_NOTICE / SECOND / 3
_SEARCH_SECONDS = 1  # until there is a policy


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


class PolicyFollower(threading.Thread):
    """Reads the published policy again and again, until it is stopped."""

    def __init__(
        self,
        monitor: str,
        settings: Settings,
        on_look: Callable[[Declaration | None], None],
        in_parent: "PolicyFollower | None" = None,
    ) -> None:
        """`on_look` gets the declaration after each look at the store, or None if that failed."""
        super().__init__(name=f"driftseal policy {monitor}", daemon=True)
        self._monitor = monitor
        self._settings = settings
        self._on_look = on_look
        self._archive: Archive | None = None
        # An object store's client hangs after a fork, so a child learns from its parent instead.
        self._asks_parent = in_parent is not None and settings.uses_object_store
        self._shared: _SharedDeclaration
        if in_parent and self._asks_parent:
            self._shared = in_parent._shared
        else:
            self._shared = _SharedDeclaration()
        self._has_found = False
        self._has_warned = False
        self._stopped = False
        self._wake = threading.Event()
        self._looked = threading.Event()

    def run(self) -> None:
        while not self._stopped:
            self._wake.clear()
            looked = self._looked
            self._on_look(self._look())
            looked.set()
            self._wake.wait(_FOLLOW_SECONDS if self._has_found else _SEARCH_SECONDS)

    def request_look(self) -> threading.Event:
        """Returns an event that is set when it has looked at the store once more."""
        looked = threading.Event()
        self._looked = looked
        self._wake.set()
        return looked

    def stop(self) -> None:
        self._stopped = True
        self._wake.set()

    def _look(self) -> Declaration | None:
        try:
            declaration = self._shared.read() if self._asks_parent else self._read_store()
        except Exception as error:  # the model server goes on, whatever is wrong with the store
            if not self._has_warned:
                self._has_warned = True
                cause = error if isinstance(error, DriftsealError) else repr(error)
                log.warning("monitor %s: waiting to read its policy: %s", self._monitor, cause)
            return None
        self._has_found = True
        self._has_warned = False
        return declaration

    def _read_store(self) -> Declaration:
        if self._archive is None:
            self._archive = Archive.open(self._settings)
        declaration = published_declaration(self._archive, self._monitor)
        self._shared.write(declaration)
        return declaration
