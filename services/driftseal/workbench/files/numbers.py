"""Numbers as people write them: 1,234.5 and 1.234,5 and 1 234,5 and (12) and $12 and 45%."""

from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

Mark = Literal[".", ","]  # the decimal mark

NO_VALUE = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n", "?")
NO_NUMBER = (*NO_VALUE, "none", "nil", "n.a.", "-nan", "-", "--", "–", "—", ".")

_FORM = r"(?i)^[-+]?(\d*{0}\d+|\d+{0}?|[1-9]\d{{0,2}}({1}\d\d)*({1}\d{{3}})+({0}\d*)?)(e[-+]?\d+)?$"
_FORMS: dict[Mark, str] = {".": _FORM.format(r"\.", ","), ",": _FORM.format(",", r"\.")}
_UNIT = r"^(?P<sign>[-+(]?)(?P<before>[$€£¥₹] ?)?(?P<rest>[-+]?[\d.,]+\)?)(?P<after> ?[%€]| [^\d\s]{1,8})?$"
_REWRITES = (
    ("−", "-"),
    (r"(\d)[ '’](\d{3})\b", r"\1\2"),
    (r"(\d)[ '’](\d{3})\b", r"\1\2"),  # neighbouring groups overlap, so each pass joins every other one
    (r"^\((.+)\)$|^(.+)-$", r"-\1\2"),
)


def tidy(text: pa.Array) -> tuple[pa.Array, str]:
    """Plain signs and digits, with null for no number; and the unit that was beside every one of them."""
    text = pc.utf8_normalize(text, "NFKC")
    text = pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(NO_NUMBER)), None, text)
    for pattern, replacement in _REWRITES:
        text = pc.replace_substring_regex(text, pattern, replacement)
    sign, before, rest, after = pc.extract_regex(text, _UNIT).flatten()
    units = pc.unique(pc.utf8_trim_whitespace(pc.binary_join_element_wise(before, after, ""))).drop_null()
    if len(units) != 1 or not units[0].as_py():
        return text, ""
    return pc.coalesce(pc.binary_join_element_wise(sign, rest, ""), text), units[0].as_py()


def shown_mark(text: pa.Array) -> Mark | None:
    """The mark of most values that can be read only one way."""
    point, comma = (pc.sum(_fits(text, mark), min_count=0).as_py() for mark in _FORMS)
    return None if point == comma else "." if point > comma else ","


def first_in_doubt(text: pa.Array) -> str | None:
    """Where no mark is shown: a value such as 1.234, which is a thousand times greater under the other mark."""
    marked = pc.and_(pc.match_substring_regex(text, r"[.,]"), pc.or_(_fits(text, "."), _fits(text, ",")))
    return next(iter(text.filter(marked)[:1].to_pylist()), None)


def parse(text: pa.Array, mark: Mark) -> pa.Array:
    """float64, with null for missing and infinity for invalid."""
    plain = pc.replace_substring(pc.replace_substring(text, "," if mark == "." else ".", ""), mark, ".")
    return pc.if_else(_fits(text, mark), plain, "inf").cast(pa.float64())


def _fits(text: pa.Array, mark: Mark) -> pa.Array:
    return pc.match_substring_regex(text, _FORMS[mark])
