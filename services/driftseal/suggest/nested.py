"""The features that lie inside a column of objects or lists."""

from collections import Counter
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from driftseal.contracts import limits
from driftseal.rows.parts import HAS, LENGTH, python_cells
from driftseal.rows.values import SEQUENCES, is_null, unpacked

_SAMPLE_ROWS = 2_000
_MOST_FIELDS = 200  # more are a map whose keys are data
_MOST_ITEMS = 16  # more are a vector
_MOST_MEMBERS = 20
_LEAST_MEMBER_SHARE = 0.01


def paths_within(columns: Iterable[Any]) -> list[str] | None:
    """The paths of the parts to watch, or None if the cells are no objects or lists."""
    cells = [cell for column in columns for cell in _sample(column)]
    objects = [cell for cell in cells if isinstance(cell, Mapping)]
    lists = [list(cell) for cell in cells if isinstance(cell, SEQUENCES)]
    if 2 * len(objects) > len(cells):
        keys = Counter(str(key) for cell in objects for key in cell)
        common = [key for key, count in keys.items() if count >= _LEAST_MEMBER_SHARE * len(objects)]
        return list(keys) if len(keys) <= _MOST_FIELDS else common[:_MOST_FIELDS]
    if 2 * len(lists) > len(cells):
        return _paths_in_lists(lists)
    return None


def fits_a_policy(name: str) -> bool:
    return "\0" not in name and len(name.encode(errors="replace")) <= limits.TEXT_BYTES


def _sample(column: Any) -> list[Any]:
    if isinstance(column, pa.Array | pa.ChunkedArray):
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


def _paths_in_lists(lists: list[list[Any]]) -> list[str]:
    items = [item for cell in lists for item in cell[:100]]
    lengths = set(map(len, lists))
    if len(lengths) == 1 and all(isinstance(item, Real) or item is None for item in items):
        length = lengths.pop()
        return list(map(str, range(length))) if length <= _MOST_ITEMS else [LENGTH]
    members = Counter(
        member for cell in lists for member in {str(x) for x in cell if isinstance(x, str | int)}
    )
    ranked = sorted(members, key=lambda member: (-members[member], member))[:_MOST_MEMBERS]
    common = [member for member in ranked if members[member] >= _LEAST_MEMBER_SHARE * len(lists)]
    return [LENGTH, *(HAS + member for member in common)]
