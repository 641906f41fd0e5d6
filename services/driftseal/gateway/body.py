"""A request's bytes, as JSON."""

import re
import zlib
from typing import Any

from pydantic_core import from_json

from driftseal.contracts.errors import BadInput
from driftseal.gateway import limits

_GZIP = 16 + zlib.MAX_WBITS
_GZIP_START = b"\x1f\x8b"
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
# No single JSON value has an object that starts on the line after another has ended.
_OBJECTS_ON_TWO_LINES = re.compile(rb"\}[ \t\r]*\n\s*\{")


def unpack(body: bytes, encoding: str) -> bytes:
    """KServe's logger passes on a model's gzipped reply without saying so, so its start counts."""
    if encoding.lower() not in ("", "identity", "gzip"):
        raise BadInput("the only Content-Encoding is gzip")
    if encoding.lower() == "gzip" or body.startswith(_GZIP_START):
        body = _gunzip(body)
    limits.check_json(body)
    return body.removeprefix(_BYTE_ORDER_MARK)


def _gunzip(body: bytes) -> bytes:
    inflater = zlib.decompressobj(_GZIP)
    try:
        plain = inflater.decompress(body, limits.BODY_BYTES + 1)
    except zlib.error as error:
        raise BadInput(f"the body is not gzip: {error}") from None
    limits.check_bytes(len(plain))
    if not inflater.eof or inflater.unused_data:
        raise BadInput("the body must be one whole gzip stream")
    return plain


def parse(text: bytes) -> Any:
    """NaN and Infinity are taken, because Python's own encoder writes them. Nesting stops at 200."""
    try:
        return from_json(text)
    except ValueError as error:
        raise BadInput(f"not JSON: {error}") from None


def parse_rows(body: bytes, as_lines: bool) -> list[Any]:
    """An object, an array, or one object a line.

    A line that is not JSON stands as its error, and spoils no other.
    """
    if not as_lines and not (
        body[:100].lstrip()[:1] == b"{" and _OBJECTS_ON_TWO_LINES.search(body)
    ):
        document = parse(body)
        rows = document if isinstance(document, list) else [document]
        limits.check_rows(rows)
        return rows
    lines = body.rstrip().split(b"\n", 2 * limits.ROWS)
    rows = [line for line in lines if line.strip()]
    limits.check_rows(lines if len(lines) > 2 * limits.ROWS else rows)
    return list(map(_parse_line, rows))


def apparent_rows(body: bytes) -> int:
    """About how many rows a body that cannot be read was meant to hold."""
    return min(max(1, body.count(b'"features"')), limits.ROWS)


def _parse_line(line: bytes) -> Any:
    try:
        return parse(line)
    except BadInput as error:
        return error
