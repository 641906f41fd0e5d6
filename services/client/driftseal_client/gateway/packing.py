"""A column of JSON values, in the most compact form that the gateway takes for them."""

import math
import sys
from array import array
from binascii import b2a_base64
from typing import Any

_NUMBERS = frozenset({float, type(None)})
_TEXTS = frozenset({str, type(None)})


def packed(cells: list[Any]) -> Any:
    kinds = set(map(type, cells))
    if float in kinds and kinds <= _NUMBERS:
        if len(kinds) > 1:
            cells = [math.nan if cell is None else cell for cell in cells]
        return {"float64": in_base64("d", cells)}
    if kinds <= _TEXTS:
        codes = {text: code for code, text in enumerate(dict.fromkeys(cells))}
        if 2 * len(codes) <= len(cells):
            return {"texts": list(codes), "codes": in_base64("H", list(map(codes.get, cells)))}
    return cells


def packed_times(cells: list[Any]) -> Any:
    """A time that is far from ours is text."""
    return {"int64": in_base64("q", cells)} if set(map(type, cells)) == {int} else cells


def in_base64(type_code: str, values: list[Any]) -> str:
    """Little-endian numbers of one of the `array` module's types."""
    numbers = array(type_code, values)
    if sys.byteorder == "big":
        numbers.byteswap()
    return b2a_base64(numbers.tobytes(), newline=False).decode()
