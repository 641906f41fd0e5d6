"""The trust file: each public key, its role, and whether it was revoked."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any, Self

from securesystemslib.signer import Key

from driftseal.contracts.documents import Role
from driftseal.contracts.errors import BadInput, Unavailable
from driftseal.contracts.settings import Settings

Entry = dict[str, Any]


def trust_path(settings: Settings) -> Path:
    return settings.trust or settings.in_home("trust.json")


class Trust:
    """It follows its file, so a rotation or revocation reaches running services."""

    def __init__(self, entries: list[Entry], path: Path | None = None) -> None:
        self._path = path
        self._edition: tuple[int, ...] = ()
        self._take(entries)
        self.edition()

    @classmethod
    def load(cls, settings: Settings) -> Self:
        return cls([], trust_path(settings))

    def _take(self, entries: list[Entry]) -> None:
        trusted = [entry for entry in entries if not entry.get("revoked")]
        self._keys = [(entry["role"], Key.from_dict(entry["keyid"], dict(entry["key"]))) for entry in trusted]
        self.entries = entries

    def edition(self) -> object:
        """Differs after each change of the file, which it reads again."""
        if path := self._path:
            # A file that was good before may be in the middle of being copied.
            failure = Unavailable if self._edition else BadInput
            try:
                status = path.stat()
                if (edition := (status.st_ino, status.st_mtime_ns, status.st_size)) != self._edition:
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

    def objection(self, keyids: Collection[str], role: Role) -> str:
        """The end of a message, for a document that claims a known key which does not count."""
        for entry in self.entries:
            if entry["keyid"] in keyids and entry.get("revoked"):
                return f": the key {entry['keyid'][:12]} was revoked"
            if entry["keyid"] in keyids and entry["role"] != role:
                return f": the key {entry['keyid'][:12]} has the role {entry['role']}"
        return ""
