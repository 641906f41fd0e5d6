"""The features that lie inside a column of objects or lists."""

from collections import Counter
from collections.abc import Iterable, Mapping
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import pyarrow as pa

from driftseal.rows.parts import EACH, HAS, LENGTH, MEAN, SAMPLE
from driftseal.rows.values import SEQUENCES, is_arrow, is_null, python_cells, unpacked
from driftseal.suggest.kinds import LONGEST_CATEGORY

_SAMPLE_ROWS = 2_000
_SAMPLE_ITEMS = 100  # of each list
_MOST_FIELDS = 200  # more are a map whose keys are data
_MOST_ITEMS = 16  # more are a vector
_MOST_MEMBERS = 20
_LEAST_SHARE = 0.01


def paths_within(columns: Iterable[Any]) -> list[str] | None:
    """The paths of the parts to watch, or None if the cells are no objects or lists."""
    cells = [cell for column in columns for cell in _sample(column)]
    objects = [cell for cell in cells if isinstance(cell, Mapping)]
    if 2 * len(objects) > len(cells):
        return _fields(objects)
    lists = [list(cell) for cell in cells if isinstance(cell, SEQUENCES)]
    if 2 * len(lists) > len(cells):
        return _paths_in_lists(lists)
    return None


def _sample(column: Any) -> list[Any]:
    """Cells from all over the column, or none if its type cannot hold objects or lists."""
    if is_arrow(column):
        is_text = column.type in (pa.string(), pa.large_string())
        if not is_text and not pa.types.is_nested(column.type):
            return []
        column = column.drop_null()
        column = python_cells(column.take(np.arange(0, len(column), _stride(column))))
    elif getattr(column, "ndim", 1) == 1 and str(getattr(column, "dtype", "object")) != "object":
        return []
    present = [cell for cell in column if not is_null(cell)]
    return [unpacked(cell) for cell in present[:: _stride(present)]]


def _stride(cells: Any) -> int:
    return max(1, len(cells) // _SAMPLE_ROWS)


def _fields(objects: list[Mapping[Any, Any]]) -> list[str]:
    keys = Counter(str(key) for cell in objects for key in cell)
    if len(keys) <= _MOST_FIELDS:
        return list(keys)
    common = [key for key, count in keys.items() if count >= _LEAST_SHARE * len(objects)]
    return common[:_MOST_FIELDS]


def _paths_in_lists(lists: list[list[Any]]) -> list[str]:
    items = [item for cell in lists for item in cell[:_SAMPLE_ITEMS] if item is not None]
    if not items:
        return [LENGTH]
    if all(isinstance(item, Mapping) for item in items):
        return [LENGTH, *(EACH + field for field in _fields(items))]

    are_numbers = all(isinstance(item, Real | Decimal) for item in items)
    lengths = set(map(len, lists))
    if are_numbers and len(lengths) == 1:
        length = lengths.pop()
        return list(map(str, range(length))) if length <= _MOST_ITEMS else [LENGTH, MEAN]

    members: Counter[str] = Counter()
    for cell in lists:
        members.update({str(item) for item in cell if isinstance(item, str | Integral)})
    watched = _common_members(members, len(lists))
    paths = [LENGTH, *(HAS + member for member in watched)]
    are_members = all(isinstance(item, str | Integral) for item in items)
    if are_members and len(watched) == len(members):
        return paths
    if are_numbers:
        return [*paths, MEAN]
    return [*paths, SAMPLE] if members else paths


def _common_members(members: Counter[str], lists: int) -> list[str]:
    """A long one is free text, which must not enter a feature's name."""
    ranked = sorted(members, key=lambda member: (-members[member], member))
    return [
        member
        for member in ranked[:_MOST_MEMBERS]
        if members[member] >= _LEAST_SHARE * lists and len(member) <= LONGEST_CATEGORY
    ]
