"""One way to read a dict and an SDK's object."""

import math
from collections.abc import Mapping
from contextlib import suppress
from numbers import Real
from typing import Any


def get(source: Any, name: str, alias: str | None = None) -> Any:
    """The key or attribute `name`, or else `alias`, or else None."""
    if source is None:
        return None
    if type(source) is dict or isinstance(source, Mapping):  # the first test is much faster
        value = source.get(name)
    else:
        value = getattr(source, name, None)
    if value is None and alias:
        return get(source, alias)
    return value


def has(source: Any, name: str) -> bool:
    """Whether it has this key or attribute, even with a null value."""
    return name in source if isinstance(source, Mapping) else hasattr(source, name)


def number(value: Any) -> float:
    """NaN, which the check counts as invalid, for anything that no float can hold."""
    if type(value) is float:
        return value
    if isinstance(value, Real) and not isinstance(value, bool):
        with suppress(OverflowError):
            return float(value)
    return math.nan
