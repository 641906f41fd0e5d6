"""Instants and durations, in whole microseconds."""

import time
from datetime import datetime, timedelta, timezone

SECOND = 1_000_000
HOUR = 3_600 * SECOND
DAY = 24 * HOUR
# Further from 1970 than any event time, yet safe to add durations to.
NEVER = -(2**61)
FOREVER = 2**61

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_MICROSECOND = timedelta(microseconds=1)


def now() -> int:
    return time.time_ns() // 1_000


def to_datetime(instant: int) -> datetime:
    return _EPOCH + timedelta(microseconds=instant)


def to_instant(moment: datetime) -> int:
    """A time without a zone is UTC."""
    if not moment.tzinfo:
        moment = moment.replace(tzinfo=timezone.utc)
    return (moment - _EPOCH) // _MICROSECOND
