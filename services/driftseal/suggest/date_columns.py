"""Columns that only tell the date. A name is never enough: the values must fit it."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftseal.rows import dates
from driftseal.rows.times import is_date_in_digits
from driftseal.rows.values import as_numbers
from driftseal.suggest.names import has_quantity, is_named_as_quantity, subject_of, words_of
from driftseal.suggest.sequences import (
    FEWEST_ROWS,
    NEARLY_ALL,
    Numbers,
    are_whole,
    comes_in_runs,
    is_evenly_spread,
    matching_share,
    true_share,
)

_EVENT_TIME_NAMES = ("time", "timestamp", "ts", "datetime", "date", "event_time", "created_at")
_INSTANT_WORDS = {"ts", "timestamp", "datetime", "date", "epoch"}
_CHANGE_WORDS = {"created", "updated", "modified"}
# These only say how a time is written, as in `paid_at_ms`.
_FORMAT_WORDS = {
    *("s", "sec", "secs", "seconds", "ms", "millis", "us", "micros", "ns", "nanos"),
    *("utc", "gmt", "local", "unix", "epoch", "ts", "timestamp", "int", "raw"),
}
_MONTH_NAME = re.compile(r"(?i)(^|[\W_])(period|month|year_?month|ym|yyyymm|dt|ds)$")

_EPOCH_RANGES = [(6e8 * unit, 4e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]  # 1989 to 2096
_SPREADSHEET_DAYS = (30_000, 60_000)  # 1982 to 2064
_MONTHS_IN_DIGITS = (1970_01, 2100_00)

_YEARS = (1900, 2100)
_PART_RANGES = {
    "year": _YEARS,
    "yr": _YEARS,
    "quarter": (0, 4),
    "season": (0, 4),
    "month": (0, 12),
    "mnth": (0, 12),
    "week": (0, 53),
    "day": (0, 366),
    "weekday": (0, 7),
    "dow": (0, 7),
    "hour": (0, 24),
    "hr": (0, 24),
}
_PART_NAME = re.compile(
    rf"""
    (?P<prefix>.+?\ )??
    (?P<part>{"|".join(_PART_RANGES)})
    ( \ of\ .+ | of(year|quarter|month|week|day) | \ ?(no|num|number|name|index) )?
    """,
    re.VERBOSE,
)
# With these, a week is a span over which something is counted: `orders_last_week`.
_SPAN_WORDS = {"per", "within", "last", "past", "previous", "prior", "this", "next"}
# With these, a year or month describes the row's subject, and not when the row was written.
_ATTRIBUTE_WORDS = {"age", "birth", "build", "construction", "manufacture", "model", "tenure"}

_YEAR = r"(19|20)\d\d"
_MONTH_NUMBER = r"(0[1-9]|1[0-2])"
_MONTH_WORD = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|nov(ember)?|dec(ember)?)"
)
_DAY_WORD = r"((mon|fri|sun)(day)?|tue(s|sday)?|wed(nesday)?|thu(rs?|rsday)?|sat(urday)?)"
_PERIOD_FORMS = (
    rf"{_YEAR}[-/ ]{_MONTH_NUMBER}",
    rf"{_YEAR}[-/ ]?(q[1-4]|w[0-5]\d)",
    rf"{_YEAR}年\d\d?月",
    rf"({_MONTH_NUMBER}|q[1-4])[-/ ]{_YEAR}",
    rf"{_MONTH_WORD}[- ]({_YEAR}|\d\d)",
)
_PERIOD = rf"(?i)^\s*({'|'.join(_PERIOD_FORMS)})\s*$"
_CALENDAR_WORD = rf"(?i)^({_MONTH_WORD}|{_DAY_WORD})\.?$"


def is_named_as_event_time(name: str) -> bool:
    return name.strip().casefold() in _EVENT_TIME_NAMES


def _is_named_as_instant(name: str) -> bool:
    """As `paid_at`, `order_date` and `date_added` are, but not `bytes_at_rest`."""
    if is_named_as_event_time(name):
        return True
    words = words_of(name)
    subject = subject_of(words)
    if not subject:
        return False
    if subject[-1] in _INSTANT_WORDS or subject[-1] == "at":
        return True
    if _ends_in_time_format(words[len(subject) :]):
        return not has_quantity(subject[-1:])  # `price_at_ts` is a price
    if has_quantity(subject):  # `rows_updated`, `epoch_duration`
        return False
    return any(word in _INSTANT_WORDS or word in _CHANGE_WORDS for word in subject)


def _ends_in_time_format(ending: list[str]) -> bool:
    """For the words after a name's subject, as in `paid_at_ms` and `seconds_since_epoch`."""
    match ending:
        case ["at", *others]:
            return _FORMAT_WORDS.issuperset(others)
        case ["since", "epoch", *_] | ["to", "ts" | "timestamp" | "datetime", *_]:
            return True
    return False


def _is_named_as_date(name: str) -> bool:
    """Ordinary amounts have the size of a spreadsheet's days, so those need a plainer name."""
    if is_named_as_event_time(name):
        return True
    return "date" in words_of(name) and _is_named_as_instant(name)


def numbers_are_times(name: str, numbers: Numbers) -> bool:
    """Whether they are epoch times, a spreadsheet's day numbers, or digits such as 20260304."""
    if is_named_as_quantity(name) and not _is_named_as_instant(name):
        return False
    least = numbers.min()
    greatest = numbers.max()
    if _SPREADSHEET_DAYS[0] <= least and greatest < _SPREADSHEET_DAYS[1]:
        return _is_named_as_date(name)
    if is_date_in_digits(least) and all(map(is_date_in_digits, np.unique(numbers))):
        # Few numbers of eight or more digits spell a date by chance. Many codes of six do.
        is_month = greatest < _MONTHS_IN_DIGITS[1]
        return are_whole(numbers) and (not is_month or _are_months(name, numbers))
    if any(low <= least and greatest < high for low, high in _EPOCH_RANGES):
        return _are_epoch_times(name, numbers)
    return False


def _are_months(name: str, numbers: Numbers) -> bool:
    """For numbers such as 202603."""
    if numbers.min() < _MONTHS_IN_DIGITS[0]:
        return False
    if _is_named_as_instant(name) or _MONTH_NAME.search(name):
        return True
    years, months = np.divmod(np.unique(numbers), 100)
    are_consecutive = (np.diff(12 * years + months) == 1).all()
    passes_new_year = years[0] < years[-1]
    return bool(are_consecutive and (passes_new_year or comes_in_runs(numbers)))


def _are_epoch_times(name: str, numbers: Numbers) -> bool:
    """For numbers of an epoch time's size, which a second in nanoseconds has too."""
    if _is_named_as_instant(name):
        return True
    if len(numbers) < FEWEST_ROWS or not np.ptp(numbers):
        return False
    relative_span = np.ptp(numbers) / numbers.min()  # 0.01 is about half a year
    may_be_time = "time" in words_of(name)  # or a duration
    is_narrow = relative_span < (0.2 if may_be_time else 0.01)
    is_even = is_evenly_spread(numbers)
    if (np.diff(numbers) >= 0).all():
        return bool(is_narrow or is_even)
    return bool(is_narrow and is_even and len(np.unique(numbers)) > FEWEST_ROWS)


def numbers_are_date_parts(name: str, numbers: Numbers, in_time_order: bool) -> bool:
    """Whether whole numbers are a year, a month or the like, which moves on with the rows."""
    words = words_of(name)
    named = _PART_NAME.fullmatch(" ".join(words))
    if not named or not _SPAN_WORDS.isdisjoint(words):
        return False
    if _is_named_as_attribute(name) and not in_time_order:
        return False
    low, high = _PART_RANGES[named["part"]]
    is_in_range = low <= numbers.min() and numbers.max() <= high
    if named["part"] == "hr" and not is_in_range:  # a heart rate
        return False
    is_bare = not named["prefix"]
    is_flag = numbers.max() <= 1
    if not is_bare and (is_flag or not is_in_range):
        return False
    if not np.ptp(numbers):  # a file for each year or month
        is_year = (low, high) == _YEARS
        return bool(is_in_range and (is_bare or is_year or in_time_order))
    return comes_in_runs(numbers) or _counts_forward(numbers)


def _is_named_as_attribute(name: str) -> bool:
    return not _ATTRIBUTE_WORDS.isdisjoint(words_of(name))


def _counts_forward(numbers: Numbers) -> bool:
    """In shuffled rows at most half of the changes are a step up by one."""
    steps = np.diff(numbers)
    changes = steps[steps != 0]
    return bool(len(changes) >= 10 and (changes == 1).mean() > 0.7)


def texts_are_times(name: str, sample: pa.Array) -> bool:
    if true_share(dates.are_dates(sample)) > NEARLY_ALL:
        return True
    is_digits = pc.match_substring_regex(sample, r"^[1-9]\d{5,18}$")
    if true_share(is_digits) > NEARLY_ALL:
        return numbers_are_times(name, as_numbers(sample.filter(is_digits)).to_numpy())
    # 10:30:00 is a duration under any other name.
    return is_named_as_event_time(name) and matching_share(sample, r"^\d\d?:\d\d") > NEARLY_ALL


def texts_are_date_parts(name: str, text: pa.Array, sample: pa.Array, in_time_order: bool) -> bool:
    """Whether they are periods such as 2026-03, or months and weekdays that follow the rows."""
    if matching_share(sample, _PERIOD) == 1:
        return True
    if len(text) < FEWEST_ROWS or matching_share(sample, _CALENDAR_WORD) < 1:
        return False
    if _is_named_as_attribute(name) and not in_time_order:
        return False
    codes = text.dictionary_encode().indices.to_numpy()
    return not codes.any() or comes_in_runs(codes)
