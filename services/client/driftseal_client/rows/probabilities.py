"""One response's class probabilities, in the forms that models give them."""

import math
from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

from driftseal_client.rows.values import NO_VALUE, is_null, is_sequence, unpacked


def class_probabilities(cell: Any) -> Any:
    """One number p becomes [1 - p, p], and a dict its values in the order of its sorted keys.

    Text is read as the number, list or dict that it spells. Anything else is returned as it is.
    """
    if is_sequence(cell):
        return cell
    if is_null(cell):
        return None
    if isinstance(cell, str):
        cell = _from_text(cell.strip())
    if isinstance(cell, Mapping):
        return [cell[key] for key in sorted(cell, key=_class_order)]
    if isinstance(cell, Real | Decimal) and not isinstance(cell, bool):
        try:
            return [1 - float(cell), float(cell)]
        except (OverflowError, ValueError):
            return [math.nan]
    return cell


def _from_text(text: str) -> Any:
    if text.lower() in NO_VALUE:
        return None
    try:
        return float(text)
    except ValueError:
        return unpacked(text)


def _class_order(key: object) -> tuple[int, str]:
    """Class 10 follows class 9, also where JSON has made text of the numbers."""
    name = str(key)
    return (len(name) if name.isdecimal() else 0), name
