"""Dates and times written as text. A column is read one way throughout, or refused.

One pattern cuts a whole column into parts, and Arrow parses them as ISO 8601. dateutil is several
times slower, and Arrow's `strptime` takes one format, where a column may mix them.
"""

import pyarrow as pa
import pyarrow.compute as pc

from driftseal.contracts.errors import BadInput
from driftseal.rows.layout import TIMESTAMP

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
_DATE = (
    rf"(?P<first>\d{{4}}|\d\d?|{_MONTH})(?P<mark>[-/ ]|[.年년] ?)"
    rf"(?P<second>\d\d?|{_MONTH})(?:[-/]|[.,月월]? ?)\b"
    r"(?P<third>\d{4}|\d\d?)[日일]?"
)
_CLOCK = (
    r"(?:T|:|,? +)(?P<hour>\d\d?)"
    r"(?::(?P<minute>\d\d)(?::(?P<seconds>\d\d)(?:[.,](?P<fraction>\d+))?)?)? ?(?P<half>[ap]m)?"
)
_ZONE = r" ?(?:Z|UTC|GMT)?(?P<zone>[+-]\d\d(?::?\d\d)?)?"
_WRITTEN = rf"(?i)^(?:{_WEEKDAY})?{_DATE}(?:{_CLOCK})?{_ZONE}$"

_Parts = dict[str, pa.Array]  # by the names of the pattern's groups


def are_dates(text: pa.Array) -> pa.Array:
    """Which cells look like dates. Versions such as 1.10.12 do not."""
    written = pc.match_substring_regex(pc.utf8_trim_whitespace(text), _WRITTEN)
    return pc.and_(written, pc.match_substring_regex(text, r"\d{4}|[/:A-Za-z]"))


def look_like_dates(text: pa.Array) -> bool:
    return bool(pc.all(are_dates(text)).as_py())


def shows_day_first(text: pa.Array) -> bool | None:
    """Whether the day comes before the month, or None if no value such as 23-04-2026 shows it."""
    return _shows_day_first(_parts(text))


def parse(text: pa.Array, name: str, day_first: bool | None = None) -> pa.Array:
    """Timestamps, in UTC where the text has no zone. Raises `BadInput` naming the first bad row.

    `day_first` holds only where the column itself does not show its order.
    """
    times = _from_iso(text)
    if times is not None:
        return times
    parts = _parts(text)
    unmatched_row = _first_true(pc.and_(text.is_valid(), parts["first"].is_null()))
    if unmatched_row is not None:
        raise _no_time(text, unmatched_row, name)

    shown_order = _shows_day_first(parts)
    if shown_order is not None:
        day_first = shown_order
    if day_first is None:
        _require_one_reading(text, parts, name)
    iso = _joined(*_date(parts, day_first), "T", *_clock(parts))
    times = _from_iso(iso)
    if times is None:
        raise _no_time(text, _first_refused(iso), name, shown_order)
    return times


def _from_iso(text: pa.Array) -> pa.Array | None:
    """None unless all are ISO 8601, and all have a zone or none has."""
    for form in (TIMESTAMP, pa.timestamp("us")):
        try:
            return text.cast(form).cast(TIMESTAMP)
        except pa.ArrowInvalid:
            continue
    return None


def _first_refused(iso: pa.Array) -> int:
    """By bisection, because Arrow does not say which row it refused."""
    low = 0
    high = len(iso)
    while high - low > 1:
        middle = (low + high) // 2
        if _from_iso(iso[low:middle]) is None:
            high = middle
        else:
            low = middle
    return low


def _first_true(flags: pa.Array) -> int | None:
    row: int = pc.index(flags, True).as_py()
    return row if row >= 0 else None


def _parts(text: pa.Array) -> _Parts:
    found = pc.extract_regex(pc.utf8_trim_whitespace(text), _WRITTEN)
    return dict(zip(found.type.names, found.flatten(), strict=True))


def _order_in_doubt(parts: _Parts) -> pa.Array:
    """Which rows begin with two short numbers, and so with neither a year nor a month's name."""
    first_is_short = pc.match_substring_regex(parts["first"], r"^\d\d?$")
    second_is_short = pc.match_substring_regex(parts["second"], r"^\d\d?$")
    return pc.and_(first_is_short, second_is_short)


def _shows_day_first(parts: _Parts) -> bool | None:
    in_doubt = _order_in_doubt(parts)
    for place, day_first in (("first", True), ("second", False)):
        is_no_month = pc.greater(_number(parts[place].filter(in_doubt)), 12)
        if is_no_month.true_count:
            return day_first
    return None


def _require_one_reading(text: pa.Array, parts: _Parts, name: str) -> None:
    differ = pc.not_equal(_number(parts["first"]), _number(parts["second"]))
    has_dots = pc.starts_with(parts["mark"], ".")  # nobody who writes dots puts the month first
    row = _first_true(pc.and_not(pc.and_(_order_in_doubt(parts), differ), has_dots))
    if row is not None:
        raise BadInput(
            f"in the time column {name!r}, {text[row].as_py()!r} (row {row + 1:,}) could have its "
            "day or its month first, and no other row says which: write dates as 2026-04-03"
        )


def _number(part: pa.Array) -> pa.Array:
    """A month's name is its number, and an absent part is 0."""
    abbreviation = pc.utf8_slice_codeunits(pc.ascii_lower(part), 0, 3)
    month = pc.index_in(abbreviation, pa.array(["", *_MONTHS]))
    digits = pc.if_else(month.is_null(), part, None)
    return pc.coalesce(month, digits.cast(pa.int32()))


def _date(parts: _Parts, day_first: bool | None) -> list[pa.Array | str]:
    first = _number(parts["first"])
    second = _number(parts["second"])
    third = _number(parts["third"])
    year_first = pc.greater(first, 31)
    month_first = pc.utf8_is_alpha(parts["first"])
    if day_first is False:
        month_first = pc.or_(month_first, _order_in_doubt(parts))

    year = pc.if_else(year_first, first, third)
    year = pc.if_else(pc.less(year, 70), pc.add(year, 2000), year)
    year = pc.if_else(pc.less(year, 100), pc.add(year, 1900), year)
    month = pc.if_else(month_first, first, second)
    day = pc.if_else(month_first, second, first)
    day = pc.if_else(year_first, third, day)
    return [year, "-", month, "-", day]


def _clock(parts: _Parts) -> list[pa.Array | str]:
    hour = _number(parts["hour"])
    half = pc.ascii_lower(parts["half"])
    is_midnight = pc.and_(pc.equal(half, "am"), pc.equal(hour, 12))
    is_afternoon = pc.and_(pc.equal(half, "pm"), pc.less(hour, 12))
    hour = pc.if_else(is_midnight, 0, hour)
    hour = pc.if_else(is_afternoon, pc.add(hour, 12), hour)
    minute = _number(parts["minute"])
    seconds = _number(parts["seconds"])
    fraction = pc.utf8_rpad(pc.utf8_slice_codeunits(parts["fraction"], 0, 6), 6, "0")
    zone = pc.if_else(pc.equal(parts["zone"], ""), "+00", parts["zone"])
    return [hour, ":", minute, ":", seconds, ".", fraction, zone]


def _joined(*pieces: pa.Array | str) -> pa.Array:
    """With each number padded to two digits."""
    padded = [
        piece if isinstance(piece, str) else pc.utf8_lpad(piece.cast(pa.string()), 2, "0")
        for piece in pieces
    ]
    return pc.binary_join_element_wise(*padded, "")


def _no_time(text: pa.Array, row: int, name: str, day_first: bool | None = None) -> BadInput:
    if day_first is None:
        problem = "is no time like 2026-03-04T10:00Z"
    else:
        first = "day" if day_first else "month"
        problem = f"does not fit the other rows, which have the {first} first"
    value = text[row].as_py()[:60]
    return BadInput(f"in the time column {name!r}, {value!r} (row {row + 1:,}) {problem}")
