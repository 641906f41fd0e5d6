"""Single values, whichever library made them."""

import ast
import json
import math
import re
import sys
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from numbers import Real
from typing import Any

from driftseal_client import limits
from driftseal_client.names import INVALID

NO_VALUE = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n", "?")
NO_NUMBER = (*NO_VALUE, "none", "nil", "n.a.", "-nan", "-", "--", "–", "—", ".")
COLLECTIONS = (list, tuple, set, frozenset)

_LONGEST_LITERAL = 100_000
# By name, since the libraries that define them may be absent.
PANDAS_NULLS = ("NAType", "NaTType")
_NULLS = (*PANDAS_NULLS, "MaskedConstant")
_PANDAS_PRINTABLES = ("Interval", "Period")
_PRINTABLES = (Real, Decimal, date, time)
# NumPy prints no commas between the items of an array.
_GAP_BETWEEN_TEXTS = re.compile(r"'\s+'")
_GAP_BETWEEN_NUMBERS = re.compile(r"(?<=[\d\].])\s+(?=[-\d\[])")


def loaded(module: str, name: str) -> Any:
    """A name from a module that the host has imported, or else None. It imports nothing."""
    return getattr(sys.modules.get(module), name, None)


def is_numpy(value: Any, kind: str) -> bool:
    """Whether it is of the type that NumPy has under this name."""
    return isinstance(value, loaded("numpy", kind) or ())


def is_sequence(value: Any) -> bool:
    return isinstance(value, COLLECTIONS) or is_numpy(value, "ndarray")


def is_null(value: Any) -> bool:
    """Whether it is one of the marks that Python, NumPy and pandas have for no value."""
    if isinstance(value, float):
        return math.isnan(value)
    return value is None or type(value).__name__ in _NULLS


def unpacked(cell: Any) -> Any:
    """The list or object that a text spells as JSON, or as Python or NumPy print it.

    Any other cell is returned as it is.
    """
    if not isinstance(cell, str) or not cell.startswith(("[", "{")) or len(cell) > _LONGEST_LITERAL:
        return cell
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    if "'" in cell:
        literal = _GAP_BETWEEN_TEXTS.sub("', '", cell)
    else:
        literal = _GAP_BETWEEN_NUMBERS.sub(", ", cell)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(literal)
    return cell


def spell(value: Any) -> str | None:
    """One value as a category: None if it is missing, and __INVALID__ if it can be none."""
    if type(value) is str:
        return _bounded(value)
    if is_null(value):
        return None
    if isinstance(value, Enum):
        value = value.value if isinstance(value.value, str | Real) else value.name
    elif isinstance(value, timedelta):
        value = value.total_seconds()
    elif isinstance(value, bytes):
        value = value.decode(errors="surrogateescape")  # what is not UTF-8 is refused below

    if isinstance(value, str):
        return _bounded(str.__str__(value))
    if isinstance(value, float):
        return _spell_float(value)
    if is_numpy(value, "generic"):
        return _spell_numpy(value)
    if not _is_printable(value):
        return INVALID
    try:
        return _bounded(str(value))
    except ValueError:  # an integer of thousands of digits
        return INVALID


def _is_printable(value: Any) -> bool:
    if isinstance(value, _PRINTABLES) or type(value).__name__ in _PANDAS_PRINTABLES:
        return True
    return isinstance(value, loaded("uuid", "UUID") or ())


def _spell_numpy(value: Any) -> str | None:
    match value.dtype.kind:
        case "f":
            return _spell_float(value)
        case "b" | "i" | "u":
            return str(value)
        case "M":
            return None if str(value) == "NaT" else str(value)
        case "m" if not value.dtype.name.endswith(("[Y]", "[M]")):  # they have no fixed length
            return _spell_float(value / type(value)(1, "s"))
    return INVALID


def _spell_float(value: float) -> str | None:
    if math.isnan(value):
        return None
    if math.isinf(value):
        return INVALID
    is_whole = abs(float(value)) < 2**63 and value == int(value)
    return str(int(value)) if is_whole else str(value)


def _bounded(text: str) -> str:
    try:
        is_fit = "\0" not in text and len(text.encode()) <= limits.TEXT_BYTES
    except ValueError:  # a lone surrogate
        return INVALID
    return text if is_fit else INVALID
