"""Event times, in the forms that people hold them. One alone is read as it is in a column."""

from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from driftseal.contracts.errors import BadInput
from driftseal.rows import dates
from driftseal.rows.layout import TIMESTAMP
from driftseal.rows.values import to_arrow
from driftseal_client.rows import times as single
from driftseal_client.rows.times import is_date_in_digits as is_date_in_digits

_LEAST_EPOCH = 1e8  # seconds, in 1973
_SPREADSHEET_DAYS = (2e4, 8e4)


def as_instant(value: Any) -> int:
    """One time, in microseconds since 1970. Raises `BadInput`, which does not quote the value."""
    return single.as_instant(value, _from_written_date)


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
    in_range = pc.and_(
        pc.greater_equal(instants, single.EARLIEST), pc.less_equal(instants, single.LATEST)
    )
    times = pc.if_else(in_range, times, None)
    return pc.replace_with_mask(pa.nulls(len(array), TIMESTAMP), present, times)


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


def _from_written_date(text: str) -> int | None:
    with suppress(BadInput, UnicodeError):
        return int(dates.parse(pa.array([text]), "")[0].value)
    return None


def _from_texts(text: pa.Array, name: str, day_first: bool | None) -> pa.Array:
    is_number = pc.match_substring_regex(text, f"^{single.DIGITS.pattern}$")
    if not is_number.true_count:
        return dates.parse(text, name, day_first)
    numbers = pc.utf8_trim_whitespace(text.filter(is_number)).cast(pa.float64())
    written = dates.parse(pc.if_else(is_number, None, text), name, day_first)
    return pc.replace_with_mask(written, is_number, _from_numbers(numbers, name))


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
    scale = single.microseconds_per_unit(least)
    has_date_digits = any(
        len(single.date_digits(bound)) in single.NEVER_EPOCH_LENGTHS for bound in (least, greatest)
    )
    if (
        least >= _LEAST_EPOCH
        and scale == single.microseconds_per_unit(greatest)
        and not has_date_digits
    ):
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
