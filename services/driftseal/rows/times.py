"""Event times, in the forms that people hold them. One alone is read as it is in a column."""

import math
import re
from contextlib import suppress
from datetime import UTC, date, datetime
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftseal.contracts.errors import BadInput
from driftseal.contracts.time import DAY, SECOND, now, to_instant
from driftseal.rows import dates
from driftseal.rows.layout import TIMESTAMP
from driftseal.rows.values import is_null, to_arrow

_EARLIEST = to_instant(datetime.min.replace(tzinfo=UTC))
_LATEST = to_instant(datetime.max.replace(tzinfo=UTC))
_DIGITS = re.compile(r"\s*\d+(\.\d*)?\s*")
_LEAST_EPOCH = 1e8  # seconds, in 1973
_SPREADSHEET_DAYS = (2e4, 8e4)
_DATE_LENGTHS = (6, 8, 10, 12, 14)  # from 202603 to 20260304103000
_NEVER_EPOCH_LENGTHS = (8, 14)  # as epoch times, these would be in 1970 or after 2500
_YEAR = 365 * DAY


def as_instant(value: Any) -> int:
    """One time, in microseconds since 1970. Raises `BadInput`, which does not quote the value."""
    if isinstance(value, str):
        instant = _from_text(value)
    elif is_null(value):
        instant = None
    elif isinstance(value, datetime):
        instant = to_instant(value)
    elif isinstance(value, Real) and not isinstance(value, bool):
        instant = _from_number(value)
    elif isinstance(value, np.datetime64):
        instant = None if np.isnat(value) else int(value.astype("datetime64[us]").astype(np.int64))
    elif isinstance(value, date):
        instant = to_instant(datetime(value.year, value.month, value.day, tzinfo=UTC))
    else:
        instant = None
    if instant is None or not _EARLIEST <= instant <= _LATEST:
        raise BadInput("time: it is missing, ambiguous or no date: write it like 2026-03-04T10:00Z")
    return instant


def as_times(values: Any, name: str, day_first: bool | None = None) -> pa.Array:
    """A column of timestamps, dates, text, epoch numbers or numbers such as 20260304.

    A time without a zone is UTC. Raises `BadInput` at the first row that has no time.
    """
    array = to_arrow(values)
    empty_row = pc.index(array.is_null(nan_is_null=True), True).as_py()
    if empty_row >= 0:
        raise BadInput(f"the time column {name!r} is empty in row {empty_row + 1:,}")
    if pa.types.is_integer(array.type) or pa.types.is_floating(array.type):
        return _from_numbers(array, name)
    if array.type == pa.string():
        return _from_texts(array, name, day_first)
    try:
        return array.cast(TIMESTAMP, safe=False)
    except pa.ArrowException:
        raise BadInput(
            f"the time column {name!r} holds {array.type}, not times such as 2026-03-04T10:00Z"
        ) from None


def readable_times(values: Any, name: str) -> pa.Array:
    """As `as_times`, with null for each row that has no time. Raises only if most have none."""
    array = to_arrow(values)
    present = pc.invert(array.is_null(nan_is_null=True))
    given = array.filter(present)
    try:
        times = as_times(given, name)
    except BadInput:
        times = pa.array(map(_instant_or_none, given.to_pylist()), TIMESTAMP)
        if 2 * times.null_count > len(times):
            raise
    instants = times.cast(pa.int64())
    in_range = pc.and_(pc.greater_equal(instants, _EARLIEST), pc.less_equal(instants, _LATEST))
    times = pc.if_else(in_range, times, None)
    return pc.replace_with_mask(pa.nulls(len(array), TIMESTAMP), present, times)


def is_date_in_digits(number: float) -> bool:
    """Whether it spells a month, a day or a time, as 202603, 20260304 and 2026030410 do."""
    return _from_digits(_date_digits(number)) is not None


def zone_of(values: Any) -> str | None:
    """The place that a column's times name, such as America/New_York. UTC names none."""
    zone = getattr(to_arrow(values).type, "tz", None) or ""
    is_place = "/" in zone and not zone.startswith("Etc/")
    return zone if is_place else None


def _instant_or_none(value: Any) -> int | None:
    try:
        return as_instant(value)
    except BadInput:
        return None


def _from_text(text: str) -> int | None:
    if _DIGITS.fullmatch(text):
        return _from_number(float(text))
    if text[4:5] == "-":
        with suppress(ValueError):
            return to_instant(datetime.fromisoformat(text))
    with suppress(BadInput, UnicodeError):
        return int(dates.parse(pa.array([text]), "")[0].value)
    return None


def _from_texts(text: pa.Array, name: str, day_first: bool | None) -> pa.Array:
    is_number = pc.match_substring_regex(text, f"^{_DIGITS.pattern}$")
    if not is_number.true_count:
        return dates.parse(text, name, day_first)
    numbers = pc.utf8_trim_whitespace(text.filter(is_number)).cast(pa.float64())
    written = dates.parse(pc.if_else(is_number, None, text), name, day_first)
    return pc.replace_with_mask(written, is_number, _from_numbers(numbers, name))


def _from_number(number: Any) -> int | None:
    if not -1e19 < number < 1e19:
        return None
    digits = _date_digits(number)
    if digits:
        instant = _from_digits(digits)
        if instant is not None or len(digits) in _NEVER_EPOCH_LENGTHS:
            return instant
    return round(float(number) * _microseconds_per_unit(number))


def _date_digits(number: float) -> str:
    """Its digits if they have a date's length and begin with a year, or else ""."""
    whole = math.floor(number)
    digits = str(whole)
    if not "1900" <= digits < "2100" or len(digits) not in _DATE_LENGTHS:
        return ""
    if whole != number and len(digits) not in _NEVER_EPOCH_LENGTHS:
        return ""
    # From 2030 on, one in a hundred live epoch seconds also spells a date and an hour.
    if len(digits) == 10 and abs(whole * SECOND - now()) < _YEAR:
        return ""
    return digits


def _from_digits(digits: str) -> int | None:
    if not digits:
        return None
    day = digits[:8] if len(digits) >= 8 else f"{digits}01"
    try:
        return to_instant(datetime.fromisoformat(f"{day}T{digits[8:]:0<6}"))
    except ValueError:
        return None


def _microseconds_per_unit(number: float) -> float:
    """Dates from 1973 to 5138 fit one epoch unit only."""
    for limit, scale in ((1e11, SECOND), (1e14, 1e3), (1e17, 1.0)):
        if abs(number) < limit:
            return scale
    return 1e-3


def _from_numbers(array: pa.Array, name: str) -> pa.Array:
    numbers = array.cast(pa.float64(), safe=False)
    if not len(numbers):
        return pa.array([], TIMESTAMP)
    bounds = pc.min_max(numbers).as_py()
    least = bounds["min"]
    greatest = bounds["max"]
    if least > 0 and greatest < 9e18:
        times = _from_positive_numbers(numbers, least, greatest)
        if times is not None:
            return times
    problem = f"holds numbers from {least:g} to {greatest:g}, which are not epoch times"
    if _SPREADSHEET_DAYS[0] < least <= greatest < _SPREADSHEET_DAYS[1]:
        problem += "; if they are a spreadsheet's day numbers, format them as dates"
    raise BadInput(f"the time column {name!r} {problem}")


def _from_positive_numbers(numbers: pa.Array, least: float, greatest: float) -> pa.Array | None:
    """None unless every one is a time."""
    if is_date_in_digits(least) and all(map(is_date_in_digits, pc.unique(numbers).to_pylist())):
        return _one_by_one(numbers)
    scale = _microseconds_per_unit(least)
    has_date_digits = any(
        len(_date_digits(bound)) in _NEVER_EPOCH_LENGTHS for bound in (least, greatest)
    )
    if least >= _LEAST_EPOCH and scale == _microseconds_per_unit(greatest) and not has_date_digits:
        instants = pc.round(pc.multiply(numbers, float(scale)))
        return instants.cast(pa.int64(), safe=False).cast(TIMESTAMP)
    # Small numbers are far more likely a count than the first years after 1970.
    small = pc.unique(numbers.filter(pc.less(numbers, _LEAST_EPOCH)))
    if not all(map(is_date_in_digits, small.to_pylist())):
        return None
    return _one_by_one(numbers)


def _one_by_one(numbers: pa.Array) -> pa.Array | None:
    distinct = numbers.dictionary_encode()
    times = pa.array(map(_instant_or_none, distinct.dictionary.to_pylist()), TIMESTAMP)
    return None if times.null_count else times.take(distinct.indices)
