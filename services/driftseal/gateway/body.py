"""A request's bytes, as JSON."""

import zlib
from typing import Any

from pydantic_core import from_json

from driftseal.contracts.errors import BadInput
from driftseal.gateway import limits

_GZIP = 16 + zlib.MAX_WBITS


def unpack(body: bytes, encoding: str) -> bytes:
    if encoding.lower() == "gzip":
        inflater = zlib.decompressobj(_GZIP)
        try:
            body = inflater.decompress(body, limits.BODY_BYTES + 1)
        except zlib.error as error:
            raise BadInput(f"the body is not gzip: {error}") from None
        limits.check_bytes(len(body))
        if not inflater.eof or inflater.unused_data:
            raise BadInput("the body must be one whole gzip stream")
    elif encoding.lower() not in ("", "identity"):
        raise BadInput("the only Content-Encoding is gzip")
    return body.removeprefix(b"\xef\xbb\xbf")


def parse(text: bytes) -> Any:
    """NaN and Infinity are taken, because Python's own encoder writes them. Nesting is limited to 200."""
    try:
        return from_json(text)
    except ValueError as error:
        raise BadInput(f"not JSON: {error}") from None


def parse_rows(body: bytes, as_lines: bool) -> list[Any]:
    """An object, an array, or one object a line. A line that is not JSON stands as its error, and spoils no other."""
    if not as_lines:
        try:
            document = parse(body)
        except BadInput as error:
            if "trailing characters" not in str(error):  # JSON Lines, sent without saying so
                raise
        else:
            rows = document if isinstance(document, list) else [document]
            limits.check_rows(rows)
            return rows
    lines = body.rstrip().split(b"\n", 2 * limits.ROWS)
    rows = [line for line in lines if line.strip()]
    limits.check_rows(lines if len(lines) > 2 * limits.ROWS else rows)
    return list(map(_parse_line, rows))


def _parse_line(line: bytes) -> Any:
    try:
        return parse(line)
    except BadInput as error:
        return error
