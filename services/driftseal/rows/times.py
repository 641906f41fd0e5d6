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
from driftseal.contracts.time import SECOND, to_instant
from driftseal.rows import dates
from driftseal.rows.layout import TIMESTAMP
from driftseal.rows.values import is_null, to_arrow

_EARLIEST = to_instant(datetime.min.replace(tzinfo=UTC))
_LATEST = to_instant(datetime.max.replace(tzinfo=UTC))
_DIGITS = re.compile(r"\s*\d+(\.\d*)?\s*")
_LEAST_EPOCH = 1e8  # seconds, in 1973
_SPREADSHEET_DAYS = (2e4, 8e4)
_FORMS = "ISO 8601, or seconds or milliseconds since 1970"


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
        raise BadInput(f"time: it must be {_FORMS}")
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


def zone_of(values: Any) -> str | None:
    """The place that a column's times name, such as America/New_York. UTC names none."""
    zone = getattr(to_arrow(values).type, "tz", None) or ""
    return zone if "/" in zone and not zone.startswith("Etc/") else None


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
    scale = _microseconds_per_unit(number)
    if scale is not None:
        return round(float(number) * scale)
    digits = str(math.floor(number)).ljust(14, "0")
    with suppress(ValueError):
        return to_instant(datetime.fromisoformat(f"{digits[:8]}T{digits[8:]}"))
    return None


def _microseconds_per_unit(number: float) -> float | None:
    """Dates from 1973 to 5138 fit one epoch unit only. None for digits such as 20260304."""
    if 1900_00_00 < number < 2100_00_00 or 1900_00_00_000000 < number < 2100_00_00_000000:
        return None
    for limit, scale in ((1e11, SECOND), (1e14, 1e3), (1e17, 1.0)):
        if abs(number) < limit:
            return scale
    return 1e-3


def _from_numbers(array: pa.Array, name: str) -> pa.Array:
    numbers = array.cast(pa.float64(), safe=False)
    if not len(numbers):
        return pa.array([], TIMESTAMP)
    least, greatest = (bound.as_py() for bound in pc.min_max(numbers).values())
    scale = _microseconds_per_unit(least)
    # A column of small numbers is far more likely a count than the first years after 1970.
    if (scale is None or least >= _LEAST_EPOCH) and greatest < 9e18:
        if scale is not None and scale == _microseconds_per_unit(greatest):
            instants = pc.round(pc.multiply(numbers, float(scale)))
            return instants.cast(pa.int64(), safe=False).cast(TIMESTAMP)
        distinct = numbers.dictionary_encode()
        times = pa.array(map(_instant_or_none, distinct.dictionary.to_pylist()), TIMESTAMP)
        if not times.null_count:
            return times.take(distinct.indices)
    problem = f"holds numbers from {least:g} to {greatest:g}, which are not epoch times"
    if _SPREADSHEET_DAYS[0] < least <= greatest < _SPREADSHEET_DAYS[1]:
        problem += "; if they are a spreadsheet's day numbers, format them as dates"
    raise BadInput(f"the time column {name!r} {problem}")
