"""Documents as DSSE envelopes over canonical JSON. Nothing is parsed before its signature holds."""

import json
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError
from rfc8785 import CanonicalizationError
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import Error as SignatureFailure
from securesystemslib.signer import Key
from securesystemslib.signer import Signer as Signer

from driftseal.contracts.canonical import canonical_json, sha256
from driftseal.contracts.errors import BadEvidence
from driftseal.infra.evidence.documents import Document
from driftseal.infra.evidence.trust import Trust

D = TypeVar("D", bound=Document, covariant=True)
# What signing raises for a value that canonical JSON cannot hold.
UNWRITABLE = (CanonicalizationError, PydanticSerializationError)


@dataclass(frozen=True)
class Signed(Generic[D]):
    document: D
    digest: str  # of the payload, so the same document has the same name under any key
    data: bytes  # the envelope: stored and sent as it is, never rebuilt


def payload_type(kind: type[Document]) -> str:
    return f"application/vnd.driftseal.{kind.kind}.v1+json"


def payload_of(document: Document) -> bytes:
    """The bytes that are signed, and whose digest names the document."""
    return canonical_json(document.signed_form())


def sign(document: D, signer: Signer) -> Signed[D]:  # type: ignore[misc]
    envelope = Envelope(payload_of(document), payload_type(type(document)), {})
    envelope.sign(signer)
    data = json.dumps(envelope.to_dict(), separators=(",", ":")).encode()
    return Signed(document, sha256(envelope.payload), data)


def verify(data: bytes, trust: Trust, *kinds: type[D]) -> Signed[D]:
    """The document in `data`. Raises `BadEvidence` unless it is of one of these kinds, and trusted.

    Trusted means signed by a key of its kind's role: one in force, or a revoked one whose allowlist
    has the document.
    """
    expected = " or ".join(kind.kind for kind in kinds)
    try:
        envelope = Envelope.from_dict(json.loads(data))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise BadEvidence(f"not a signed {expected}") from None
    matching = (kind for kind in kinds if payload_type(kind) == envelope.payload_type)
    kind = next(matching, None)
    if kind is None:
        raise BadEvidence(f"not a signed {expected}: it has another payload type")
    if _is_signed_by(envelope, trust.keys(kind.signed_by)):
        return _parsed(envelope, kind, data)
    for key in trust.keys_with_allowlists(kind.signed_by):
        if _is_signed_by(envelope, [key]):
            signed = _parsed(envelope, kind, data)
            if trust.allows(key, signed.document, signed.digest):
                return signed
    message = f"the {kind.kind} has no valid signature from a trusted {kind.signed_by} key"
    cause = trust.why_distrusted(envelope.signatures, kind.signed_by)
    raise BadEvidence(f"{message}: {cause}" if cause else message)


def _is_signed_by(envelope: Envelope, keys: list[Key]) -> bool:
    try:
        envelope.verify(keys, 1)
    except (SignatureFailure, ValueError, TypeError):
        return False
    return True


def _parsed(envelope: Envelope, kind: type[D], data: bytes) -> Signed[D]:
    try:
        return Signed(kind.model_validate_json(envelope.payload), sha256(envelope.payload), data)
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["type"] == "extra_forbidden":
            key = ".".join(map(str, problem["loc"]))
            raise BadEvidence(
                f"the {kind.kind} is signed, but has the key {key}, which this version of "
                "Driftseal does not know: upgrade it"
            ) from None
        raise BadEvidence(
            f"the {kind.kind} is signed but malformed at {problem['loc']}: {problem['msg']}"
        ) from None
