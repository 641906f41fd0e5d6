"""Numbers, shares and names, as people write them."""

from collections.abc import Sequence
from datetime import datetime

from driftseal.contracts.names import ABSTAINED, FAILED, INVALID, MISSING, OTHER, REST

_RESERVED = {
    MISSING: "(missing)",
    INVALID: "(invalid)",
    OTHER: "(other)",
    REST: "(the rest)",
    ABSTAINED: "(abstained)",
    FAILED: "(error)",
    "": "(empty)",
}


def number(value: float, digits: int = 4) -> str:
    """To this many significant digits, except that a large number keeps its whole part."""
    if 10 ** (digits - 1) <= abs(value) < 1e13:
        return f"{value:,.0f}"
    return f"{value:,.{digits}g}"


def distinct_numbers(values: Sequence[float]) -> list[str]:
    """With as few digits as tell them apart."""
    for digits in range(4, 18):
        spelled = [number(value, digits) for value in values]
        if len(set(spelled)) == len(set(values)):
            break
    return spelled


def percent(share: float) -> str:
    """Never rounded to none or to all."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    if share < 0.095 or share > 0.99:
        return f"{share:.1%}".replace(".0%", "%")
    return f"{share:.0%}"


def shares(counts: Sequence[float]) -> list[float]:
    """Each count over their sum. All are 0 if the sum is."""
    total = sum(counts) or 1
    return [count / total for count in counts]


def moment(time: datetime) -> str:
    """With seconds only where it has any."""
    return f"{time:%Y-%m-%d %H:%M:%S}".removesuffix(":00")


def category(value: str) -> str:
    """As it is shown: __MISSING__ becomes (missing)."""
    return _RESERVED.get(value, value)


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def listed(names: Sequence[str], most: int = 3) -> str:
    """As in "a, b, c and 4 more". One name past `most` is shown, and not counted."""
    shown = list(names)
    if len(names) > most + 1:
        shown = [*names[:most], f"{len(names) - most:,} more"]
    start = ", ".join(shown[:-1])
    return " and ".join(filter(None, [start, *shown[-1:]]))


def counted(count: int, noun: str) -> str:
    """As in "1 row" or "1,200 rows"."""
    ending = "" if count == 1 else "s"
    return f"{count:,} {noun}{ending}"


def printable(text: str) -> str:
    """With escapes in place of control codes, so that text cannot drive a terminal."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
