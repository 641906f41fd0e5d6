"""Which texts may spell a number. The gateway reads them, and no other need leave the process."""

import re
import unicodedata

from driftseal_client.rows.values import NO_NUMBER

_WORDS = frozenset({*NO_NUMBER, "true", "false"})
_SIGNS_BEFORE = r"[-+−($€£¥₹ ]*"
_DIGITS = r"[\d.,]+(?:[ '’]\d{3}(?:[.,]\d*)*)*(?:e[-+−]?\d+)?"
_SIGNS_AFTER = r"[-−)%€ ]*"
_CLOCK = r"(?:-?\d+ days?,? \+?)?\d+:\d\d:\d\d(?:\.\d+)?"
_UNITS = r"p?t?(?:\d+(?:\.\d+)?(?:[muμ]s|[dhms])[t ]?)+"
_SHAPES = re.compile(f"{_SIGNS_BEFORE}{_DIGITS}{_SIGNS_AFTER}|{_CLOCK}|{_UNITS}")


def may_spell_number(text: str) -> bool:
    """Also true for a duration, a truth value, and a word for a missing value."""
    plain = unicodedata.normalize("NFKC", text).strip().lower()
    return plain in _WORDS or _SHAPES.fullmatch(plain) is not None
