"""A column of class probabilities."""

import math
from typing import Any

import numpy as np
import pyarrow as pa

from driftseal.rows.values import as_lists, is_arrow, is_list_type, python_cells
from driftseal_client.rows.probabilities import class_probabilities

_LIST_TYPES = {list, tuple, np.ndarray, type(None)}


def as_probabilities(cells: Any) -> pa.Array:
    """A list of float64 for each cell. One that cannot be read becomes [NaN], which is invalid."""
    holds_lists = is_list_type(cells.type) if is_arrow(cells) else _are_lists(cells)
    if not holds_lists:
        cells = [class_probabilities(cell) for cell in python_cells(cells)]
    return as_lists(cells, pa.list_(pa.float64()), invalid=[math.nan])


def _are_lists(cells: Any) -> bool:
    return set(map(type, cells)) <= _LIST_TYPES
