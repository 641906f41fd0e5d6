"""The one byte form of a JSON value (RFC 8785), and the digest that names bytes."""

import hashlib
import re
from typing import Any

import orjson
import rfc8785

_LARGEST_EXACT = 2**53 - 1
# The types that orjson always writes as RFC 8785 does.
_ALIKE = {str, int, bool, type(None)}
_UNUSUAL_FLOAT = re.compile(rb"e|null|-0[,\]]")  # an exponent, not finite, or minus zero


def canonical_json(value: Any) -> bytes:
    """Raises `rfc8785.CanonicalizationError` for what JSON cannot hold exactly, such as NaN."""
    options = orjson.OPT_SORT_KEYS | orjson.OPT_STRICT_INTEGER
    try:
        return orjson.dumps(_respelled(value), option=options)
    except orjson.JSONEncodeError as error:
        raise rfc8785.CanonicalizationError(str(error)) from None


def _respelled(value: Any) -> Any:
    """orjson is far faster, so rfc8785 gets only the values that the two write differently."""
    kind = type(value)
    if kind is float and abs(value) <= _LARGEST_EXACT:
        if value.is_integer():
            return int(value)
        if abs(value) >= 1e-4:  # smaller ones may be written with an exponent
            return value
    elif kind is list:
        return _respelled_list(value)
    elif kind is dict and "".join(value).isascii():  # other keys can sort differently in UTF-16
        return {
            key: item if type(item) in _ALIKE else _respelled(item) for key, item in value.items()
        }
    return orjson.Fragment(rfc8785.dumps(value))


def _respelled_list(items: list[Any]) -> Any:
    """Most of a verdict is its charts' lists of numbers, so those are taken whole."""
    kinds = set(map(type, items))
    if kinds <= _ALIKE:
        return items
    if kinds == {float}:
        text = orjson.dumps(items).replace(b".0,", b",").replace(b".0]", b"]")
        if not _UNUSUAL_FLOAT.search(text):
            return orjson.Fragment(text)
    return [item if type(item) in _ALIKE else _respelled(item) for item in items]


def sha256(data: bytes | memoryview) -> str:
    """In hexadecimal."""
    return hashlib.sha256(data).hexdigest()
