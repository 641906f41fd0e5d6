"""One event time, in the forms that people hold it."""

import math
import re
from collections.abc import Callable
from datetime import date, datetime
from numbers import Real
from typing import Any

from driftseal_client.clock import DAY, SECOND, now, to_instant
from driftseal_client.errors import BadInput
from driftseal_client.rows.values import is_null, is_numpy

EARLIEST = to_instant(datetime.min)  # noqa: DTZ901
LATEST = to_instant(datetime.max)  # noqa: DTZ901
DIGITS = re.compile(r"\s*\d+(\.\d*)?\s*")
NEVER_EPOCH_LENGTHS = (8, 14)  # as epoch times, these would be in 1970 or after 2500
MICROSECONDS = range(10**14, 10**17)  # the numbers that are read as microseconds: 1973 to 5138

_DATE_LENGTHS = (6, 8, 10, 12, 14)  # from 202603 to 20260304103000
# What `time.time()` gives from 2001 to 2030, which cannot be taken for a date's digits.
_FIRST_PLAIN_SECOND = 1e9
_LAST_PLAIN_SECOND = 1.9e9
_YEAR = 365 * DAY
_ISO = re.compile(r"(.{10}[T ]\d\d:\d\d(?::\d\d)?)(?:[.,](\d+))?(?:Z|([+-]\d\d):?(\d\d)?)?")

OtherTexts = Callable[[str], int | None]


def as_instant(value: Any, other_texts: OtherTexts | None = None) -> int:
    """One time, in microseconds since 1970. Raises `BadInput`, which does not quote the value.

    `other_texts` reads a text that is neither ISO 8601 nor a number.
    """
    if type(value) is int and value in MICROSECONDS:
        return value
    if type(value) is float and _FIRST_PLAIN_SECOND <= value < _LAST_PLAIN_SECOND:
        return round(value * SECOND)
    instant = _from_text(value, other_texts) if isinstance(value, str) else _from_object(value)
    if instant is None or not EARLIEST <= instant <= LATEST:
        raise BadInput("time: it is missing, ambiguous or no date: write it like 2026-03-04T10:00Z")
    return instant


def is_date_in_digits(number: float) -> bool:
    """Whether it spells a month, a day or a time, as 202603, 20260304 and 2026030410 do."""
    return _from_digits(date_digits(number)) is not None


def date_digits(number: float) -> str:
    """Its digits if they have a date's length and begin with a year, or else ""."""
    whole = math.floor(number)
    digits = str(whole)
    if not "1900" <= digits < "2100" or len(digits) not in _DATE_LENGTHS:
        return ""
    if whole != number and len(digits) not in NEVER_EPOCH_LENGTHS:
        return ""
    # From 2030 on, one in a hundred live epoch seconds also spells a date and an hour.
    if len(digits) == 10 and abs(whole * SECOND - now()) < _YEAR:
        return ""
    return digits


def microseconds_per_unit(number: float) -> float:
    """Dates from 1973 to 5138 fit one epoch unit only."""
    for limit, scale in ((1e11, SECOND), (1e14, 1e3), (1e17, 1.0)):
        if abs(number) < limit:
            return scale
    return 1e-3


def _from_object(value: Any) -> int | None:
    if is_null(value):
        return None
    if isinstance(value, datetime):
        return to_instant(value)
    if isinstance(value, float | Real) and not isinstance(value, bool):
        return _from_number(value)
    if is_numpy(value, "datetime64"):
        return int(value.astype("datetime64[us]").astype("int64"))  # NaT is out of range
    if isinstance(value, date):
        return to_instant(datetime.combine(value, datetime.min.time()))
    return None


def _from_text(text: str, other_texts: OtherTexts | None) -> int | None:
    if text[4:5] == "-":
        try:
            return to_instant(datetime.fromisoformat(text))
        except ValueError:
            instant = _from_iso(text)
        if instant is not None:
            return instant
    if DIGITS.fullmatch(text):
        return _from_number(float(text))
    return other_texts(text) if other_texts else None


def _from_iso(text: str) -> int | None:
    """Python 3.10 reads only what its own `isoformat` writes, so the text is put in that form."""
    match = _ISO.fullmatch(text)
    if match is None:
        return None
    moment, fraction, hours, minutes = match.groups()
    if fraction:
        moment += f".{fraction[:6]:0<6}"
    try:
        return to_instant(datetime.fromisoformat(f"{moment}{hours or '+00'}:{minutes or '00'}"))
    except ValueError:
        return None


def _from_number(number: Any) -> int | None:
    if not -1e19 < number < 1e19:
        return None
    digits = date_digits(number)
    if digits:
        instant = _from_digits(digits)
        if instant is not None or len(digits) in NEVER_EPOCH_LENGTHS:
            return instant
    return round(float(number) * microseconds_per_unit(number))


def _from_digits(digits: str) -> int | None:
    if not digits:
        return None
    day = digits[6:8] or "01"
    clock = f"{digits[8:]:0<6}"
    return _from_iso(f"{digits[:4]}-{digits[4:6]}-{day}T{clock[:2]}:{clock[2:4]}:{clock[4:]}")
