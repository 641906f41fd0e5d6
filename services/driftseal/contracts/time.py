"""Instants and durations are whole microseconds everywhere but in what people read."""

import re
from datetime import UTC, datetime
from typing import Annotated

from pydantic import BeforeValidator, PlainSerializer, WithJsonSchema

from driftseal_client.clock import DAY as DAY
from driftseal_client.clock import FOREVER as FOREVER
from driftseal_client.clock import HOUR as HOUR
from driftseal_client.clock import NEVER as NEVER
from driftseal_client.clock import SECOND as SECOND
from driftseal_client.clock import now as now
from driftseal_client.clock import to_datetime as to_datetime
from driftseal_client.clock import to_instant as to_instant

WEEK = 7 * DAY
MONTH = 2_629_746 * SECOND  # the calendar's mean. Windows of whole months follow the calendar.
_UNITS = {"mo": MONTH, "w": WEEK, "d": DAY, "h": HOUR, "m": 60 * SECOND, "s": SECOND}
_DURATION = re.compile(r"(\d{1,6}) ?(mo|w|d|h|m|s)(?:nth|in|ec|our|ay|eek)?s?")

YEAR_1900 = -2_208_988_800 * SECOND  # the earliest event time that is accepted
_YEAR_9000 = 7_030 * 12 * MONTH


def window_start(instant: int, length: int) -> int:
    """Windows begin at whole multiples of their length since 1970, UTC."""
    return _boundary(instant, length, 0)


def window_end(instant: int, length: int) -> int:
    """The end of the window that holds the instant."""
    return _boundary(instant, length, 1)


def first_window_start(instant: int) -> int:
    """Where the first window of live traffic begins, if its policy comes at this instant."""
    return instant - instant % SECOND - SECOND


def _boundary(instant: int, length: int, windows_later: int) -> int:
    is_whole_months = length % MONTH == 0
    if not is_whole_months or not YEAR_1900 <= instant < _YEAR_9000:
        return instant - instant % length + windows_later * length
    moment = to_datetime(instant)
    months_since_1970 = (moment.year - 1970) * 12 + moment.month - 1
    months_in_window = length // MONTH
    first_month = months_since_1970 - months_since_1970 % months_in_window
    years, month = divmod(first_month + windows_later * months_in_window, 12)
    return to_instant(datetime(min(1970 + years, 9999), month + 1, 1, tzinfo=UTC))


def parse_duration(text: object) -> int:
    """Text such as "5m", in microseconds. Raises `ValueError` for anything else."""
    # "1M" is a month to pandas users, and "5ms" is not five minutes.
    if isinstance(text, str) and not text.strip().endswith(("M", "ms")):
        match = _DURATION.fullmatch(text.strip().lower())
        if match:
            count, unit = match.groups()
            return int(count) * _UNITS[unit]
    raise ValueError(f'{text!r} is not a duration such as "30s", "5m", "1h", "1d", "1w" or "1mo"')


def format_duration(duration: int) -> str:
    """In the largest unit that divides it, as in "90m"."""
    for unit, size in _UNITS.items():
        if duration and duration % size == 0:
            return f"{duration // size}{unit}"
    return "0s"


Duration = Annotated[
    int,
    BeforeValidator(parse_duration),
    PlainSerializer(format_duration),
    WithJsonSchema({"type": "string", "pattern": r"^\d+([smhdw]|mo)$"}),
]
