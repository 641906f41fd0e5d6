"""Lists of the documents that stay trusted though their key is revoked.

They lie in the store, one for each monitor, since they can be long. The trust file holds the hash of their index.
"""

import json
from collections.abc import Iterable, Iterator
from functools import lru_cache

from driftseal.contracts.canonical import canonical_json, sha256
from driftseal.contracts.errors import BadEvidence
from driftseal.infra.evidence import paths
from driftseal.infra.evidence.documents import Document, Manifest, Verdict
from driftseal.infra.evidence.store import Store

OPERATORS = ""  # the list of all that the policy key signed, since a baseline names no monitor
_CACHED_FILES = 64


def list_of(document: Document) -> str:
    return document.window.monitor if isinstance(document, Manifest | Verdict) else OPERATORS


class Kept:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._read = lru_cache(_CACHED_FILES)(self._load)

    def write_list(self, digests: Iterable[str]) -> str:
        return self._write(dict.fromkeys(digests, ""))

    def write_index(self, lists: dict[str, str]) -> str:
        """By the hash of each name, so that a bundle does not give away the other monitors."""
        return self._write({sha256(name.encode()): digest for name, digest in lists.items()})

    def _write(self, content: dict[str, str]) -> str:
        data = canonical_json(content)
        self._store.create(paths.kept(digest := sha256(data)), data)
        return digest

    def holds(self, index: str, name: str, digest: str) -> bool:
        own = self._read(index).get(sha256(name.encode()))
        return own is not None and digest in self._read(own)

    def files(self, index: str, monitor: str) -> Iterator[str]:
        """Those that one monitor's evidence may need."""
        yield paths.kept(index)
        for name in (monitor, OPERATORS):
            if own := self._read(index).get(sha256(name.encode())):
                yield paths.kept(own)

    def _load(self, digest: str) -> dict[str, str]:
        data = self._store.read(paths.kept(digest))
        if data is None or sha256(data) != digest:
            raise BadEvidence(f"{paths.kept(digest)} is missing or changed")
        content: dict[str, str] = json.loads(data)
        return content
