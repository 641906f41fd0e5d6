"""The one byte form of a JSON value (RFC 8785), and the digest that names bytes."""

import hashlib
from typing import Any

import rfc8785


def canonical_json(value: Any) -> bytes:
    return rfc8785.dumps(value)


def sha256(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()
