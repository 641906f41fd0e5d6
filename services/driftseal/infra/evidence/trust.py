"""The trust file: each public key, its role, and whether it was revoked."""

import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from securesystemslib.signer import Key

from driftseal.contracts.errors import BadEvidence, BadInput, Unavailable
from driftseal.contracts.settings import TRUST_FILE, Settings
from driftseal.infra.evidence.allowlist import Allowlists, list_of
from driftseal.infra.evidence.documents import Document, Role
from driftseal.infra.evidence.store import Store

KeyEntry = dict[str, Any]  # one key, as the file has it


class _RevokedKey(NamedTuple):
    role: Role
    key: Key
    indexes: list[str]  # the digests of its allowlists' indexes


def trust_path(settings: Settings) -> Path:
    return settings.trust or settings.in_home(TRUST_FILE)


def _key(entry: KeyEntry) -> Key:
    return Key.from_dict(entry["keyid"], dict(entry["key"]))


class Trust:
    """It follows its file, so a rotation or revocation reaches running services."""

    def __init__(self, entries: list[KeyEntry], path: Path | None = None) -> None:
        self._path = path
        self._edition: tuple[int, ...] = ()
        self._allowlists: Allowlists | None = None
        self._set_entries(entries)
        self.edition()

    @classmethod
    def load(cls, settings: Settings) -> Self:
        """Raises `BadInput` if the file is missing or unreadable."""
        return cls([], trust_path(settings))

    def read_allowlists_from(self, store: Store) -> None:
        self._allowlists = Allowlists(store)

    def edition(self) -> object:
        """Reads the file again if it has changed. Returns a value that differs after a change."""
        if self._path:
            self._reload_if_changed(self._path)
        return self._edition

    def require_edition(self, edition: object) -> None:
        """Raises `Unavailable` after a change, so that a service restarts with its newest key."""
        if self.edition() != edition:
            raise Unavailable("the trust file has changed")

    def keys(self, role: Role) -> list[Key]:
        """Those of the role that are not revoked, oldest first."""
        self.edition()
        return [key for its_role, key in self._keys if its_role == role]

    def keys_with_allowlists(self, role: Role) -> list[Key]:
        """The role's revoked keys, some of whose documents are still trusted."""
        return [revoked.key for revoked in self._revoked if revoked.role == role]

    def allows(self, key: Key, document: Document, digest: str) -> bool:
        """Whether an allowlist of this revoked key has the document."""
        if self._allowlists is None:
            return False
        for index in self._indexes(key):
            with suppress(BadEvidence):  # a bundle lacks the lists that were made after it
                if self._allowlists.holds(index, list_of(document), digest):
                    return True
        return False

    def allowlist_files(self, monitor: str) -> Iterator[str]:
        """The paths of the allowlists that are needed to verify one monitor's evidence."""
        if self._allowlists is None:
            return
        for revoked in self._revoked:
            for index in revoked.indexes:
                with suppress(BadEvidence):
                    yield from self._allowlists.files(index, monitor)

    def why_distrusted(self, keyids: Collection[str], role: Role) -> str | None:
        """Why one of these keys cannot sign for the role, if the file says."""
        for entry in self.entries:
            if entry["keyid"] not in keyids:
                continue
            short_id = entry["keyid"][:12]
            if entry.get("revoked"):
                return f"the key {short_id} was revoked"
            if entry["role"] != role:
                return f"the key {short_id} has the role {entry['role']}"
        return None

    def _indexes(self, key: Key) -> Iterator[str]:
        for revoked in self._revoked:
            if revoked.key == key:
                yield from revoked.indexes

    def _reload_if_changed(self, path: Path) -> None:
        # A file that was good before may be in the middle of being copied.
        failure = Unavailable if self._edition else BadInput
        try:
            status = path.stat()
            edition = (status.st_ino, status.st_mtime_ns, status.st_size)
            if edition != self._edition:
                self._set_entries(json.loads(path.read_bytes())["keys"])
                self._edition = edition
        except FileNotFoundError:
            raise failure(
                f"there is no trust file at {path}: run `driftseal init`, or set DRIFTSEAL_TRUST"
            ) from None
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise failure(f"cannot read the trust file {path}: {error!r}") from None

    def _set_entries(self, entries: list[KeyEntry]) -> None:
        in_force = []
        revoked = []
        for entry in entries:
            if not entry.get("revoked"):
                in_force.append((entry["role"], _key(entry)))
            elif entry.get("kept"):
                revoked.append(_RevokedKey(entry["role"], _key(entry), list(entry["kept"])))
        self._keys = in_force
        self._revoked = revoked
        self.entries = entries
