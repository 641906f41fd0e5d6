"""Numbers as people write them: 1,234.5 and 1.234,5 and (12) and $12 and 45% and 0:01:30."""

from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from driftseal_client.rows.values import NO_NUMBER as NO_NUMBER
from driftseal_client.rows.values import NO_VALUE as NO_VALUE

Mark = Literal[".", ","]  # the decimal mark


def _number_pattern(mark: str, group_mark: str) -> str:
    plain = rf"\d*{mark}\d+|\d+{mark}?"
    # Groups of two come before those of three in India, as in 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}({group_mark}\d\d)*({group_mark}\d{{3}})+({mark}\d*)?"
    return rf"(?i)^[-+]?({plain}|{grouped})(e[-+]?\d+)?$"


_FORMS: dict[Mark, str] = {".": _number_pattern(r"\.", ","), ",": _number_pattern(",", r"\.")}
_REWRITES = (
    ("−", "-"),
    (r"(\d)[ '’](\d{3})\b", r"\1\2"),
    # Neighbouring groups overlap, so each pass joins every other one.
    (r"(\d)[ '’](\d{3})\b", r"\1\2"),
    (r"^\((.+)\)$|^(.+)-$", r"-\1\2"),  # accounts write -12 as (12) or 12-
    (r"^([-+]?)[$€£¥₹] ?| ?[%€]$", r"\1"),
)

_AMOUNT = r"\d+(?:\.\d+)?"
_SECONDS_IN = {"d": 86_400, "h": 3_600, "m": 60, "s": 1, "ms": 1e-3, "us": 1e-6}
_DURATIONS = (
    # As pandas, Python and clocks print them.
    r"^(?:(?P<d>-?\d+) days?,? \+?)?(?P<h>\d+):(?P<m>[0-5]\d):(?P<s>[0-5]\d(?:\.\d+)?)$",
    # ISO 8601.
    rf"^p(?:(?P<d>{_AMOUNT})d)?t?"
    rf"(?:(?P<h>{_AMOUNT})h)?(?:(?P<m>{_AMOUNT})m)?(?:(?P<s>{_AMOUNT})s)?$",
    # As Go and Polars print them.
    "^" + " ?".join(rf"(?:(?P<{unit}>{_AMOUNT}){unit})?" for unit in _SECONDS_IN) + "$",
)


def parse(text: pa.Array, mark: Mark = ".") -> pa.Array:
    """float64, with null for missing and infinity for invalid.

    Each cell is read by itself. `mark` settles only those that fit both marks, such as 1,234.
    """
    lower = pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(text, "NFKC")))
    lower = pc.if_else(pc.is_in(lower, pa.array(NO_NUMBER)), None, lower)
    bare = tidy(lower)
    other: Mark = "," if mark == "." else "."
    plain = pc.coalesce(_plain(bare, mark), _plain(bare, other)).cast(pa.float64())
    numbers = pc.if_else(pc.ends_with(lower, "%"), pc.divide(plain, 100), plain)
    truths = pc.index_in(lower, pa.array(["false", "true"])).cast(pa.float64())
    invalid = pc.if_else(lower.is_valid(), float("inf"), None)
    return pc.coalesce(numbers, truths, parse_durations(lower), invalid)


def parse_durations(text: pa.Array) -> pa.Array:
    """Seconds, or null for text that is no duration."""
    lower = pc.replace_substring_regex(pc.utf8_lower(text), "[µμ]", "u")
    lower = pc.if_else(pc.match_substring_regex(lower, r"\d"), lower, None)
    readings = []
    for pattern in _DURATIONS:
        found = pc.extract_regex(lower, pattern)
        seconds = pa.scalar(0.0)
        for unit, amounts in zip(found.type.names, found.flatten(), strict=True):
            amount = pc.if_else(pc.equal(amounts, ""), "0", amounts).cast(pa.float64())
            seconds = pc.add(seconds, pc.multiply(amount, _SECONDS_IN[unit]))
        readings.append(pc.round(seconds, 9))
    return pc.coalesce(*readings)


def tidy(text: pa.Array) -> pa.Array:
    """With plain signs, and without currency, percent signs or spaces between thousands."""
    for pattern, replacement in _REWRITES:
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def shown_mark(text: pa.Array) -> Mark | None:
    """The mark of most values that can be read only one way."""
    points = pc.sum(_fits(text, "."), min_count=0).as_py()
    commas = pc.sum(_fits(text, ","), min_count=0).as_py()
    if points == commas:
        return None
    return "." if points > commas else ","


def first_in_doubt(text: pa.Array) -> str | None:
    """A value such as 1.234, which is a thousand times greater under the other mark."""
    fits_both = pc.and_(_fits(text, "."), _fits(text, ","))
    in_doubt = text.filter(pc.and_(fits_both, pc.match_substring_regex(text, r"[.,]")))
    return str(in_doubt[0].as_py()) if len(in_doubt) else None


def _plain(text: pa.Array, mark: Mark) -> pa.Array:
    """As a program would write them, or null where the text does not fit the mark."""
    ungrouped = pc.replace_substring(text, "," if mark == "." else ".", "")
    return pc.if_else(_fits(text, mark), pc.replace_substring(ungrouped, mark, "."), None)


def _fits(text: pa.Array, mark: Mark) -> pa.Array:
    return pc.match_substring_regex(text, _FORMS[mark])
