"""Class probabilities, in the forms that models give them."""

import math
from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from driftseal.rows.values import as_lists, is_arrow, is_list_type, is_null, python_cells, unpacked
from driftseal.rows.written_numbers import NO_VALUE

_LIST_TYPES = {list, tuple, np.ndarray, type(None)}


def as_probabilities(cells: Any) -> pa.Array:
    """A list of float64 for each cell. One that cannot be read becomes [NaN], which is invalid."""
    holds_lists = is_list_type(cells.type) if is_arrow(cells) else _are_lists(cells)
    if not holds_lists:
        cells = [class_probabilities(cell) for cell in python_cells(cells)]
    return as_lists(cells, pa.list_(pa.float64()), invalid=[math.nan])


def class_probabilities(cell: Any) -> Any:
    """One number p becomes [1 - p, p], and a dict its values in the order of its sorted keys.

    Text is read as the number, list or dict that it spells. Anything else is returned as it is.
    """
    if type(cell) in _LIST_TYPES:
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


def _are_lists(cells: Any) -> bool:
    return set(map(type, cells)) <= _LIST_TYPES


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
