"""Lists of the documents that stay trusted though their key is revoked.

They can be long, so they lie in the store, one for each monitor. An index names the lists by their
digests, and the trust file names the index by its digest.
"""

import json
from collections.abc import Iterable
from functools import lru_cache

from driftseal.contracts.canonical import canonical_json, sha256
from driftseal.contracts.errors import BadEvidence
from driftseal.infra.evidence import paths
from driftseal.infra.evidence.documents import Document, Manifest, Verdict
from driftseal.infra.evidence.store import Store

POLICY_KEY_LIST = (
    ""  # the list of all that the policy key signed, since a baseline names no monitor
)
_CACHED_FILES = 64


def list_of(document: Document) -> str:
    """The name of the list that this document would be on."""
    if isinstance(document, Manifest | Verdict):
        return document.window.monitor
    return POLICY_KEY_LIST


class Allowlists:
    """The allowlists in one store. Reading raises `BadEvidence` if one is missing or changed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._read = lru_cache(_CACHED_FILES)(self._load)

    def write_list(self, digests: Iterable[str]) -> str:
        """Stores a list of documents' digests, and returns its own."""
        return self._write(dict.fromkeys(digests, ""))

    def write_index(self, lists: dict[str, str]) -> str:
        """Stores an index of lists' digests by name, and returns its own digest."""
        return self._write({_index_key(name): digest for name, digest in lists.items()})

    def holds(self, index: str, name: str, digest: str) -> bool:
        """Whether the list of that name, in that index, has this document."""
        list_digest = self._read(index).get(_index_key(name))
        return list_digest is not None and digest in self._read(list_digest)

    def files(self, index: str, monitor: str) -> list[str]:
        """The paths that are needed to verify one monitor's evidence."""
        digests = [index]
        for name in (monitor, POLICY_KEY_LIST):
            list_digest = self._read(index).get(_index_key(name))
            if list_digest:
                digests.append(list_digest)
        return [paths.allowlist(digest) for digest in digests]

    def _write(self, content: dict[str, str]) -> str:
        data = canonical_json(content)
        digest = sha256(data)
        self._store.create(paths.allowlist(digest), data)
        return digest

    def _load(self, digest: str) -> dict[str, str]:
        data = self._store.read(paths.allowlist(digest))
        if data is None or sha256(data) != digest:
            raise BadEvidence(f"{paths.allowlist(digest)} is missing or changed")
        content: dict[str, str] = json.loads(data)
        return content


def _index_key(name: str) -> str:
    """Hashed, so that one monitor's bundle does not give away the names of the others."""
    return sha256(name.encode())
