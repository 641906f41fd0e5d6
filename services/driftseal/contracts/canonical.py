"""The one byte form of a JSON value (RFC 8785), and the digest that names bytes."""

import hashlib
from typing import Any

import orjson
import rfc8785

_LARGEST_EXACT = 2**53 - 1


def canonical_json(value: Any) -> bytes:
    try:
        return orjson.dumps(_respelled(value), option=orjson.OPT_SORT_KEYS | orjson.OPT_STRICT_INTEGER)
    except orjson.JSONEncodeError as error:
        raise rfc8785.CanonicalizationError(str(error)) from None


def _respelled(value: Any) -> Any:
    """orjson is far faster than rfc8785, which is left only the values that the two would write differently."""
    kind = type(value)
    if kind is str or kind is int or kind is bool or value is None:
        return value
    if kind is float and not value.is_integer() and 1e-4 <= abs(value) < _LARGEST_EXACT:
        return value
    if kind is float and value.is_integer() and abs(value) <= _LARGEST_EXACT:
        return int(value)
    if kind is list:
        return list(map(_respelled, value))
    if kind is dict and "".join(value).isascii():  # other keys can sort differently in UTF-16
        return dict(zip(value, map(_respelled, value.values()), strict=True))
    return orjson.Fragment(rfc8785.dumps(value))


def sha256(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()
