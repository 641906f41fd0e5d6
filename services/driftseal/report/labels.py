"""Names cut to fit a chart, which has no way to measure its own text."""

import unicodedata
from collections.abc import Sequence
from itertools import accumulate

_KEPT_START = 6  # letters
_KEPT_BEFORE_DIFFERENCE = 4


def width(text: str) -> int:
    """In pixels at a size of 12, for a wide font."""
    return sum(map(_letter_width, text))


def fitted(names: Sequence[str], room: int) -> list[str]:
    """Each is no wider than `room`, keeps the part that sets it apart, and is unlike the rest."""
    labels = [_telling_part(name, names, room) for name in names]
    return [
        _cut(f"{place}. {label}", room) if labels.count(label) > 1 else label
        for place, label in enumerate(labels, 1)
    ]


def _telling_part(name: str, names: Sequence[str], room: int) -> str:
    if width(name) <= room:
        return name
    shared = max((_shared_start(name, other) for other in names if other != name), default=0)
    start = _cut(name, room)
    if len(start) > shared + 1:
        return start
    return _cut(f"{name[:_KEPT_START]}…{name[shared - _KEPT_BEFORE_DIFFERENCE :]}", room)


def _shared_start(one: str, other: str) -> int:
    """How many letters they begin alike with."""
    pairs = enumerate(zip(one, other, strict=False))
    differences = (at for at, (left, right) in pairs if left != right)
    return next(differences, min(len(one), len(other)))


def _cut(text: str, room: int) -> str:
    if width(text) <= room:
        return text
    fitting = sum(total + width("…") <= room for total in accumulate(map(_letter_width, text)))
    return f"{text[:fitting]}…"


def _letter_width(letter: str) -> int:
    if unicodedata.east_asian_width(letter) in "WF" or letter in "MWmw@%…":
        return 12
    return 9 if letter.isupper() else 8
