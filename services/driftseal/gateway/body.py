"""A request's bytes, as JSON."""

import re
from typing import Any, NamedTuple

import numpy as np
import pybase64
from isal import isal_zlib
from numpy.typing import NDArray
from pydantic_core import from_json

from driftseal.contracts.errors import BadInput
from driftseal.gateway import limits

_GZIP = 16 + isal_zlib.MAX_WBITS
_GZIP_START = b"\x1f\x8b"
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
# No single JSON value has an object that starts on the line after another has ended.
_OBJECTS_ON_TWO_LINES = re.compile(rb"\}[ \t\r]*\n\s*\{")
_NO_STRUCTURE = bytes(set(range(256)) - set(b'"{[,'))


class UnreadableLine(NamedTuple):
    """Stands in the place of a line that is not JSON, which spoils no other."""

    text: bytes
    cause: str


def is_compressed(encoding: str) -> bool:
    return encoding not in ("", "identity")


def unpack(body: bytes, encoding: str) -> bytes:
    """The body's text. `encoding` is its Content-Encoding, in lower case."""
    if is_compressed(encoding) and encoding != "gzip":
        raise BadInput("the only Content-Encoding is gzip")
    # KServe's logger passes on a model's gzipped reply without saying so.
    if encoding == "gzip" or body.startswith(_GZIP_START):
        body = _gunzip(body)
    return body.removeprefix(_BYTE_ORDER_MARK)


def _gunzip(body: bytes) -> bytes:
    inflater = isal_zlib.decompressobj(_GZIP)
    try:
        plain = inflater.decompress(body, limits.BODY_BYTES + 1)
    except isal_zlib.error as error:  # type: ignore[misc]  # its stub calls the class an instance
        raise BadInput(f"the body is not gzip: {error}") from None
    limits.check_bytes(len(plain))
    if not inflater.eof or inflater.unused_data:
        raise BadInput("the body must be one whole gzip stream")
    return plain


def packed_numbers(text: str, kind: str) -> NDArray[Any]:
    """From base64. Raises `ValueError` unless it holds whole numbers of this NumPy type."""
    return np.frombuffer(pybase64.b64decode(text, validate=True), kind)


def parse(text: bytes) -> Any:
    """Takes NaN and Infinity, because Python's own encoder writes them. Nesting stops at 200."""
    _check_size([text])
    return _parse(text)


def _check_size(documents: list[bytes]) -> None:
    try:
        limits.check_json(b"".join(documents))
    except limits.TooLarge:  # only now is it worth telling the strings from the rest
        limits.check_json(b"".join(map(_structure, documents)))


def _structure(document: bytes) -> bytes:
    """Its opening brackets and its commas, without those inside strings."""
    unescaped = document.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NO_STRUCTURE), np.uint8)
    is_in_string = np.logical_xor.accumulate(marks == ord('"'))
    return marks[~is_in_string].tobytes().replace(b'"', b"")


def _parse(text: bytes) -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        raise BadInput(f"not JSON: {error}") from None


def parse_rows(body: bytes, as_lines: bool) -> list[Any]:
    """An object, an array, or one object a line."""
    if as_lines or _looks_like_lines(body):
        return _parse_lines(body)
    document = parse(body)
    rows = document if isinstance(document, list) else [document]
    limits.check_rows(len(rows))
    return rows


def _looks_like_lines(body: bytes) -> bool:
    starts_with_object = body[:100].lstrip().startswith(b"{")
    return starts_with_object and _OBJECTS_ON_TWO_LINES.search(body) is not None


def _parse_lines(body: bytes) -> list[Any]:
    most_lines = 2 * limits.ROWS  # so that a blank line may follow each row
    lines = body.rstrip().split(b"\n", most_lines)
    if len(lines) <= most_lines:
        lines = [line for line in lines if line.strip()]
    limits.check_rows(len(lines))
    _check_size(lines)
    return list(map(_parse_line, lines))


def _parse_line(line: bytes) -> Any:
    try:
        return _parse(line)
    except BadInput as error:
        return UnreadableLine(line, str(error))
