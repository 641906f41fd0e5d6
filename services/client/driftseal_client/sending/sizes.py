"""The memory of values that are far larger than a feature, such as a prompt passed as one."""

import sys
from collections.abc import Iterable
from typing import Any

from driftseal_client.rows.values import COLLECTIONS

SAMPLING_INTERVAL = 31  # a prime, so that it keeps in step with few patterns of traffic

_USUAL_BYTES = 200
_SHORT_TEXT = 100
_DEEPEST = 4
_ALWAYS_SMALL = frozenset({float, int, bool, type(None)})
_CONTAINERS = (dict, *COLLECTIONS)


def oversize(values: Iterable[Any]) -> int:
    """The bytes of those values that are larger than usual."""
    total = 0
    for value in values:
        kind = type(value)
        if kind in _ALWAYS_SMALL or (kind is str and len(value) < _SHORT_TEXT):
            continue
        size = _size(value)
        if size > _USUAL_BYTES:
            total += size
    return total


def _size(value: Any, depth: int = 0) -> int:
    size = sys.getsizeof(value)
    if isinstance(value, _CONTAINERS) and depth < _DEEPEST:
        items = value.values() if isinstance(value, dict) else value
        size += sum(_size(item, depth + 1) for item in items)
    return size
