"""Private keys, and the changes that their rotation and revocation make to the trust file."""

import json
import os
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from typing import get_args

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_pem_private_key, load_pem_public_key
from securesystemslib.exceptions import UnsupportedLibraryError, UnverifiedSignatureError
from securesystemslib.signer import CryptoSigner, Key, Signer, SSlibKey

from driftseal.contracts.errors import BadInput
from driftseal.contracts.settings import Settings
from driftseal.infra.evidence.documents import Role
from driftseal.infra.evidence.trust import KeyEntry, Trust
from driftseal.infra.evidence.trust import trust_path as trust_path

ALL_ROLES: tuple[Role, ...] = get_args(Role)
# Every site has these. Until it makes a retention key too, no service can excuse a deletion.
ROLES: tuple[Role, ...] = ("policy", "assembler", "evaluator")
_EXTRAS = {"awskms": "aws", "azurekms": "azure", "gcpkms": "gcp", "hv": "vault"}  # by URI scheme


def _configured_uri(settings: Settings, role: Role) -> str | None:
    uri: str | None = getattr(settings, f"{role}_key")
    return uri


def _key_path(settings: Settings, role: Role) -> Path:
    return settings.in_home("keys") / f"{role}.pem"


def _replace(path: Path, data: bytes, mode: int) -> None:
    """Replaces the file atomically, because running services read it."""
    try:
        path.parent.mkdir(mode=0o700, exist_ok=True)
        # A temporary folder is private, and takes the draft with it if writing fails.
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
            draft = Path(folder, path.name)
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.chmod(mode)
            draft.replace(path)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None


def _write_trust(settings: Settings, entries: list[KeyEntry]) -> None:
    text = json.dumps({"keys": entries}, indent=2) + "\n"
    _replace(trust_path(settings), text.encode(), 0o644)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _entry(role: Role, key: Key) -> KeyEntry:
    return {"role": role, "keyid": key.keyid, "added": _now(), "key": key.to_dict()}


def create_keys(settings: Settings) -> bool:
    """Makes a key file for each of `ROLES`, and a trust file. False if there is a trust file."""
    if trust_path(settings).exists():
        return False
    entries = []
    for role in ROLES:
        path = _key_path(settings, role)
        if not path.exists():
            _replace(path, CryptoSigner.generate_ed25519().private_bytes, 0o600)
        signer = CryptoSigner(load_pem_private_key(path.read_bytes(), None))
        entries.append(_entry(role, signer.public_key))
    _write_trust(settings, entries)
    return True


def rotate_key(settings: Settings, role: Role) -> str:
    """Replaces the role's key file, and returns the new id. The old key stays trusted."""
    if _configured_uri(settings, role):
        raise BadInput(
            f"DRIFTSEAL_{role.upper()}_KEY names the {role} key: "
            "use `driftseal keys add`, then change it"
        )
    signer = CryptoSigner.generate_ed25519()
    entries = [*Trust.load(settings).entries, _entry(role, signer.public_key)]
    _write_trust(settings, entries)  # first, so that no crash leaves a key that nobody trusts
    _replace(_key_path(settings, role), signer.private_bytes, 0o600)
    _write_trust(settings, entries)  # again, so that no running service keeps the old key
    return signer.public_key.keyid


def add_key(settings: Settings, role: Role, public_pem: bytes) -> str:
    """Trusts a key whose private half is kept elsewhere, and returns its id."""
    try:
        key = SSlibKey.from_crypto(load_pem_public_key(public_pem))
    except (ValueError, UnsupportedAlgorithm):
        raise BadInput("that is not an Ed25519, ECDSA or RSA public key in PEM form") from None
    entries = Trust.load(settings).entries
    if any(entry["key"]["keyval"] == key.keyval for entry in entries):
        raise BadInput(
            "the trust file lists that key already: a key has one role, and stays revoked"
        )
    _write_trust(settings, [*entries, _entry(role, key)])
    return key.keyid


def find_key(trust: Trust, prefix: str) -> KeyEntry:
    """The one key whose id begins so. Raises `BadInput` if there is none, or several."""
    matches = [entry for entry in trust.entries if entry["keyid"].startswith(prefix)]
    if len(matches) != 1:
        raise BadInput(
            f"{len(matches)} keys have an id that begins with {prefix!r}: see `driftseal keys list`"
        )
    return matches[0]


def revoke_key(settings: Settings, prefix: str) -> str:
    """Distrusts all that a key ever signed, except what is allowlisted later. Returns its id."""
    trust = Trust.load(settings)
    entry = find_key(trust, prefix)
    role = entry["role"]
    trusted_ids = [key.keyid for key in trust.keys(role)]
    if trusted_ids == [entry["keyid"]]:
        raise BadInput(f"that is the only {role} key: run `driftseal keys rotate {role}` first")
    entry.setdefault("revoked", _now())
    _write_trust(settings, trust.entries)
    return str(entry["keyid"])


def add_allowlist(settings: Settings, keyids: list[str], index: str) -> None:
    """Adds an index of allowlists to these revoked keys, beside any that they have."""
    entries = Trust.load(settings).entries
    for entry in entries:
        if entry["keyid"] in keyids:
            entry["kept"] = [*entry.get("kept", []), index]
    _write_trust(settings, entries)


def load_signer(settings: Settings, trust: Trust, role: Role) -> Signer:
    """The role's private key, paired with the trusted public key that it proves to match.

    Raises `BadInput`, with the cause, if it cannot sign or matches none.
    """
    uri = _configured_uri(settings, role) or f"file2:{_key_path(settings, role)}"
    cause = "the trust file lists no key for that role"
    for key in reversed(trust.keys(role)):
        try:
            signer = Signer.from_priv_key_uri(uri, key)
            key.verify_signature(signer.sign(b"driftseal"), b"driftseal")
        except (UnsupportedLibraryError, ImportError) as error:
            cause = str(error).removesuffix(".")
            scheme = uri.partition(":")[0]
            if scheme in _EXTRAS:
                cause += f": install Driftseal with its `{_EXTRAS[scheme]}` extra"
        except UnverifiedSignatureError:
            cause = "it matches no key that the trust file lists for that role"
        except FileNotFoundError as error:
            cause = f"the private {role} key is not at that path"
            if not uri.startswith("file2:"):
                cause = str(error)
        except Exception as error:  # each key service has errors of its own
            cause = str(error) or type(error).__name__
        else:
            return signer
    raise BadInput(f"cannot sign as {role} with {uri}: {cause}")
