"""A column of event times, in the forms that tables hold them."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from driftseal.contracts.errors import BadInput
from driftseal.rows import dates
from driftseal.rows.layout import TIMESTAMP
from driftseal.rows.values import to_arrow

# Epoch numbers of any plausible date (1973 to 5138) fall in one of these ranges only.
_MICROSECONDS_PER_UNIT = ((1e8, 1e11, 1e6), (1e11, 1e14, 1e3), (1e14, 1e17, 1.0), (1e17, 9e18, 1e-3))


def as_times(values: Any, name: str, day_first: bool | None = None) -> pa.Array:
    """Timestamps, dates, text, epoch numbers or numbers such as 20260304. A time without a zone is UTC."""
    array = to_arrow(values)
    if (row := pc.index(array.is_null(nan_is_null=True), True).as_py()) >= 0:
        raise BadInput(f"the time column {name!r} is empty in row {row + 1:,}")
    if pa.types.is_integer(array.type) or pa.types.is_floating(array.type):
        return _from_numbers(array.cast(pa.float64(), safe=False), name)
    if array.type == pa.string():
        return dates.parse(array, name, day_first)
    try:
        return array.cast(TIMESTAMP, safe=False)
    except pa.ArrowException:
        raise BadInput(f"the time column {name!r} holds {array.type}, not times such as 2026-03-04T10:00Z") from None


def _from_numbers(numbers: pa.Array, name: str) -> pa.Array:
    if not len(numbers):
        return pa.array([], TIMESTAMP)
    least, greatest = (bound.as_py() for bound in pc.min_max(numbers).values())
    if 1900_00_00 < least <= greatest < 2100_00_00 or 1900_00_00_000000 < least <= greatest < 2100_00_00_000000:
        digits = numbers.cast(pa.int64(), safe=False).cast(pa.string())
        date = pc.replace_substring_regex(digits, r"^(....)(..)(..)", r"\1-\2-\3")
        return dates.parse(pc.replace_substring_regex(date, r"(\d\d)(\d\d)(\d\d)$", r" \1:\2:\3"), name)
    for low, high, scale in _MICROSECONDS_PER_UNIT:
        if low <= least and greatest < high:
            return pc.round(pc.multiply(numbers, scale)).cast(pa.int64(), safe=False).cast(TIMESTAMP)
    hint = "; if they are a spreadsheet's day numbers, format them as dates" if 2e4 < least <= greatest < 8e4 else ""
    raise BadInput(
        f"the time column {name!r} holds numbers from {least:g} to {greatest:g}, which are not epoch times{hint}"
    )
