"""A column of event times, in the forms that tables hold them."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from driftseal.contracts.errors import BadInput
from driftseal.rows.layout import TIMESTAMP
from driftseal.rows.values import to_arrow

# Epoch numbers of any plausible date (1973 to 5138) fall in one of these ranges only.
_MICROSECONDS_PER_UNIT = ((1e8, 1e11, 1e6), (1e11, 1e14, 1e3), (1e14, 1e17, 1.0), (1e17, 1e19, 1e-3))


def as_times(values: Any, name: str) -> pa.Array:
    """Timestamps, dates, ISO 8601 text or epoch numbers. A time without a zone is UTC."""
    array = to_arrow(values)
    if array.null_count:
        raise BadInput(f"the time column {name!r} is empty in row {pc.index(array.is_null(), True).as_py() + 1}")
    if pa.types.is_integer(array.type) or pa.types.is_floating(array.type):
        return _from_epoch(array.cast(pa.float64(), safe=False), name)
    try:
        if array.type == pa.string():
            zoned = pc.match_substring_regex(array, r"\d:\d\d.*(Z|[+-]\d\d:?(\d\d)?)$")
            with_zone = pc.if_else(zoned, array, None).cast(pa.timestamp("ns", "UTC"))
            array = pc.coalesce(with_zone, pc.if_else(zoned, None, array).cast("timestamp[ns]").cast(with_zone.type))
        return array.cast(TIMESTAMP, safe=False)
    except pa.ArrowException as error:
        raise BadInput(f"the time column {name!r} must hold times such as 2026-03-04T10:00:00Z: {error}") from None


def _from_epoch(numbers: pa.Array, name: str) -> pa.Array:
    least, greatest = (bound.as_py() for bound in pc.min_max(numbers).values())
    for low, high, scale in _MICROSECONDS_PER_UNIT:
        if not len(numbers) or (low <= least and greatest < high):
            return pc.round(pc.multiply(numbers, scale)).cast(pa.int64(), safe=False).cast(TIMESTAMP)
    raise BadInput(f"the time column {name!r} holds numbers from {least:g} to {greatest:g}, which are not epoch times")
