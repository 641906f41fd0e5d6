"""One way to read a dict and an SDK's object."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any


def get(source: Any, name: str, alias: str | None = None) -> Any:
    if source is None:
        return None
    value = (
        source.get(name)
        if type(source) is dict or isinstance(source, Mapping)
        else getattr(source, name, None)
    )
    return get(source, alias) if value is None and alias else value


def has(source: Any, name: str) -> bool:
    """Even with a null value."""
    return name in source if isinstance(source, Mapping) else hasattr(source, name)


def number(value: Any) -> float:
    """NaN, which the check counts as invalid, for anything but a number."""
    if type(value) is float:
        return value
    return float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
