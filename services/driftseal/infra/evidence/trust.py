"""The trust file: each public key, its role, and whether it was revoked."""

import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from securesystemslib.signer import Key

from driftseal.contracts.errors import BadEvidence, BadInput, Unavailable
from driftseal.contracts.settings import Settings
from driftseal.infra.evidence.allowlist import Kept, list_of
from driftseal.infra.evidence.documents import Document, Role
from driftseal.infra.evidence.store import Store

Entry = dict[str, Any]


def trust_path(settings: Settings) -> Path:
    return settings.trust or settings.in_home("trust.json")


def _key(entry: Entry) -> Key:
    return Key.from_dict(entry["keyid"], dict(entry["key"]))


class Trust:
    """It follows its file, so a rotation or revocation reaches running services."""

    def __init__(self, entries: list[Entry], path: Path | None = None) -> None:
        self._path = path
        self._edition: tuple[int, ...] = ()
        self._kept: Kept | None = None
        self._take(entries)
        self.edition()

    @classmethod
    def load(cls, settings: Settings) -> Self:
        return cls([], trust_path(settings))

    def look_in(self, store: Store) -> None:
        """For the lists of what revoked keys keep."""
        self._kept = Kept(store)

    def _take(self, entries: list[Entry]) -> None:
        self._keys = [(entry["role"], _key(entry)) for entry in entries if not entry.get("revoked")]
        self._revoked = [
            (e["role"], _key(e), list(e["kept"]))
            for e in entries
            if e.get("revoked") and e.get("kept")
        ]
        self.entries = entries

    def edition(self) -> object:
        """Differs after each change of the file, which it reads again."""
        if path := self._path:
            # A file that was good before may be in the middle of being copied.
            failure = Unavailable if self._edition else BadInput
            try:
                status = path.stat()
                if (
                    edition := (status.st_ino, status.st_mtime_ns, status.st_size)
                ) != self._edition:
                    self._take(json.loads(path.read_bytes())["keys"])
                    self._edition = edition
            except FileNotFoundError:
                raise failure(
                    f"there is no trust file at {path}: run `driftseal init`, or set DRIFTSEAL_TRUST"
                ) from None
            except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
                raise failure(f"cannot read the trust file {path}: {error!r}") from None
        return self._edition

    def require_edition(self, edition: object) -> None:
        """A service that signs starts again after a change, with its newest key and nothing cached."""
        if self.edition() != edition:
            raise Unavailable("the trust file has changed")

    def keys(self, role: Role) -> list[Key]:
        """Oldest first."""
        self.edition()
        return [key for its_role, key in self._keys if its_role == role]

    def keeping(self, role: Role) -> list[Key]:
        """The revoked keys of which some documents are kept."""
        return [key for its_role, key, _ in self._revoked if its_role == role]

    def keeps(self, key: Key, document: Document, digest: str) -> bool:
        for index in (
            index for _, its_key, indexes in self._revoked if its_key == key for index in indexes
        ):
            with suppress(BadEvidence):  # a bundle lacks those that were made after it
                if self._kept and self._kept.holds(index, list_of(document), digest):
                    return True
        return False

    def kept_files(self, monitor: str) -> Iterator[str]:
        for index in (index for _, _, indexes in self._revoked for index in indexes):
            with suppress(BadEvidence):
                yield from list(self._kept.files(index, monitor)) if self._kept else []

    def objection(self, keyids: Collection[str], role: Role) -> str:
        """The end of a message, for a document that claims a known key which does not count."""
        for entry in self.entries:
            if entry["keyid"] in keyids and entry.get("revoked"):
                return f": the key {entry['keyid'][:12]} was revoked"
            if entry["keyid"] in keyids and entry["role"] != role:
                return f": the key {entry['keyid'][:12]} has the role {entry['role']}"
        return ""
