"""Dates and times written as text. A column is read one way throughout, or refused."""

import pyarrow as pa
import pyarrow.compute as pc

from driftseal.contracts.errors import BadInput
from driftseal.rows.layout import TIMESTAMP

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*"
_WRITTEN = (
    rf"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<first>\d{{4}}|\d\d?|{_MONTH})(?P<mark>[-/ ]|\. ?)(?P<second>\d\d?|{_MONTH})(?:[-/]|[.,]? ?)\b"
    r"(?P<third>\d{4}|\d\d?)"
    r"(?:(?:T|,? +)(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<seconds>\d\d)(?:[.,](?P<fraction>\d+))?)?)?"
    r" ?(?P<half>[ap]m)?)? ?(?:Z|UTC|GMT)?(?P<zone>[+-]\d\d(?::?\d\d)?)?$"
)
_Parts = dict[str, pa.Array]


def are_dates(text: pa.Array) -> pa.Array:
    """Which cells look like dates. Versions such as 1.10.12 do not."""
    written = pc.match_substring_regex(pc.utf8_trim_whitespace(text), _WRITTEN)
    return pc.and_(written, pc.match_substring_regex(text, r"\d{4}|[/:A-Za-z]"))


def look_like_dates(text: pa.Array) -> bool:
    return bool(pc.all(are_dates(text)).as_py())


def shown_order(text: pa.Array) -> bool | None:
    """Whether the day comes before the month, if any value such as 23-04-2026 shows it."""
    parts = _parts(text)
    in_doubt = _in_doubt(parts)
    day_first, month_first = (
        pc.any(pc.greater(_number(parts[key].filter(in_doubt)), 12)).as_py()
        for key in ("first", "second")
    )
    return True if day_first else False if month_first else None


def parse(text: pa.Array, name: str, day_first: bool | None = None) -> pa.Array:
    """A time without a zone is UTC. `day_first` holds only where the column itself does not show its order."""
    if (plain := _cast(text)) is not None:
        return plain
    parts = _parts(text)
    if (row := pc.index(pc.and_(text.is_valid(), parts["first"].is_null()), True).as_py()) >= 0:
        raise _no_time(text, row, name)
    first, second, third = (_number(parts[key]) for key in ("first", "second", "third"))
    in_doubt, year_first = _in_doubt(parts), pc.greater(first, 31)
    order = next((known for known in (shown_order(text), day_first) if known is not None), None)
    # Nobody who writes dots puts the month first.
    two_readings = pc.and_(
        pc.and_(in_doubt, pc.not_equal(first, second)),
        pc.invert(pc.starts_with(parts["mark"], ".")),
    )
    if order is None and (row := pc.index(two_readings, True).as_py()) >= 0:
        raise BadInput(
            f"in the time column {name!r}, {text[row].as_py()!r} (row {row + 1:,}) could have its day or its month "
            "first, and no other row says which: write dates as 2026-04-03"
        )
    month_first = pc.or_(pc.utf8_is_alpha(parts["first"]), pc.and_(in_doubt, order is False))
    year = pc.if_else(year_first, first, third)
    year = pc.add(
        year, pc.if_else(pc.less(year, 70), 2000, pc.if_else(pc.less(year, 100), 1900, 0))
    )
    month = pc.if_else(month_first, first, second)
    day = pc.if_else(year_first, third, pc.if_else(month_first, second, first))
    spelled = _joined(year, "-", month, "-", day, "T", *_clock(parts))
    if (times := _cast(spelled)) is None:
        low, high = 0, len(spelled)
        while high - low > 1:  # Arrow does not say which value it refused
            middle = (low + high) // 2
            low, high = (low, middle) if _cast(spelled[low:middle]) is None else (middle, high)
        raise _no_time(
            text, low, name, {True: "day", False: "month", None: None}[shown_order(text)]
        )
    return times


def _cast(text: pa.Array) -> pa.Array | None:
    """ISO 8601, all with a zone or all without."""
    for form in (TIMESTAMP, pa.timestamp("us")):
        try:
            return text.cast(form).cast(TIMESTAMP)
        except pa.ArrowInvalid:
            continue
    return None


def _parts(text: pa.Array) -> _Parts:
    found = pc.extract_regex(pc.utf8_trim_whitespace(text), _WRITTEN)
    return dict(zip(found.type.names, found.flatten(), strict=True))


def _in_doubt(parts: _Parts) -> pa.Array:
    return pc.and_(
        *(pc.match_substring_regex(parts[key], r"^\d\d?$") for key in ("first", "second"))
    )


def _number(part: pa.Array) -> pa.Array:
    """A month's name is its number, and an absent part is 0."""
    month = pc.index_in(
        pc.utf8_slice_codeunits(pc.ascii_lower(part), 0, 3), pa.array(["", *_MONTHS])
    )
    return pc.coalesce(month, pc.if_else(month.is_null(), part, None).cast(pa.int32()))


def _clock(parts: _Parts) -> list[pa.Array | str]:
    hour, half = _number(parts["hour"]), pc.ascii_lower(parts["half"])
    hour = pc.if_else(pc.and_(pc.equal(half, "am"), pc.equal(hour, 12)), 0, hour)
    hour = pc.if_else(pc.and_(pc.equal(half, "pm"), pc.less(hour, 12)), pc.add(hour, 12), hour)
    fraction = pc.utf8_rpad(pc.utf8_slice_codeunits(parts["fraction"], 0, 6), 6, "0")
    zone = pc.if_else(pc.equal(parts["zone"], ""), "+00", parts["zone"])
    return [
        hour,
        ":",
        _number(parts["minute"]),
        ":",
        _number(parts["seconds"]),
        ".",
        fraction,
        zone,
    ]


def _joined(*pieces: pa.Array | str) -> pa.Array:
    padded = (
        piece if isinstance(piece, str) else pc.utf8_lpad(piece.cast(pa.string()), 2, "0")
        for piece in pieces
    )
    return pc.binary_join_element_wise(*padded, "")


def _no_time(text: pa.Array, row: int, name: str, first: str | None = None) -> BadInput:
    value = f"{text[row].as_py()[:60]!r} (row {row + 1:,})"
    why = (
        f"does not fit the other rows, which have the {first} first"
        if first
        else "is no time like 2026-03-04T10:00Z"
    )
    return BadInput(f"in the time column {name!r}, {value} {why}")
