"""Private keys, and the trust file that gives each public key its role."""

import json
import os
from pathlib import Path
from typing import Any, Self, get_args

from cryptography.hazmat.primitives.serialization import load_pem_private_key
from securesystemslib.exceptions import Error as KeyFailure
from securesystemslib.signer import CryptoSigner, Key, Signer

from driftseal.contracts.documents import Role
from driftseal.contracts.errors import BadInput
from driftseal.contracts.settings import Settings

ROLES: tuple[Role, ...] = get_args(Role)


class Trust:
    def __init__(self, entries: list[dict[str, Any]]) -> None:
        self.entries = entries
        self._keys = [(entry["role"], Key.from_dict(entry["keyid"], dict(entry["key"]))) for entry in entries]

    @classmethod
    def load(cls, settings: Settings) -> Self:
        path = trust_path(settings)
        try:
            return cls(json.loads(path.read_bytes())["keys"])
        except FileNotFoundError:
            raise BadInput(f"there is no trust file at {path}: run `driftseal init`, or set DRIFTSEAL_TRUST") from None
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise BadInput(f"cannot read the trust file {path}: {error!r}") from None

    def keys(self, role: Role) -> list[Key]:
        """Oldest first."""
        return [key for its_role, key in self._keys if its_role == role]


def trust_path(settings: Settings) -> Path:
    return settings.trust or settings.in_home("trust.json")


def _key_path(settings: Settings, role: Role) -> Path:
    return settings.in_home("keys") / f"{role}.pem"


def create_keys(settings: Settings) -> bool:
    """A key file for each role, and a trust file that lists them. Does nothing where a trust file exists."""
    if trust_path(settings).exists():
        return False
    entries = []
    for role in ROLES:
        path = _key_path(settings, role)
        path.parent.mkdir(mode=0o700, exist_ok=True)
        if not path.exists():
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.write(CryptoSigner.generate_ed25519().private_bytes)
        public = CryptoSigner(load_pem_private_key(path.read_bytes(), None)).public_key
        entries.append({"role": role, "keyid": public.keyid, "key": public.to_dict()})
    trust_path(settings).write_text(json.dumps({"keys": entries}, indent=2) + "\n", encoding="utf-8")
    return True


def load_signer(settings: Settings, trust: Trust, role: Role) -> Signer:
    """The role's private key, paired with whichever trusted public key it proves to match."""
    uri = getattr(settings, f"{role}_key") or f"file2:{_key_path(settings, role)}"
    cause = "the trust file lists no key for that role"
    for key in reversed(trust.keys(role)):
        try:
            signer = Signer.from_priv_key_uri(uri, key)
            key.verify_signature(signer.sign(b"driftseal"), b"driftseal")
        except OSError as error:
            cause = str(error)
        except (KeyFailure, ValueError):
            cause = "it matches no key that the trust file lists for that role"
        else:
            return signer
    raise BadInput(f"cannot sign as {role} with {uri}: {cause}")
