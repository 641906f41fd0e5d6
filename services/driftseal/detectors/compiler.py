"""Numba, and what it must be taught to compile the loops."""

import logging
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from pickle import UnpicklingError
from typing import Any

import numpy as np
from numba import njit
from numba.extending import overload, register_jitable

from driftseal.detectors.loops import together

log = logging.getLogger(__name__)


def compile_loop(function: Callable[..., Any], options: dict[str, Any]) -> Callable[..., Any]:
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True} | options
    uncached: Callable[..., Any] = njit(function, **options)
    try:
        native = njit(function, cache=True, **options)
    except RuntimeError:  # neither the install nor the user's cache folder can be written
        return uncached

    def call(*arguments: Any, **named: Any) -> Any:
        nonlocal native
        try:
            return native(*arguments, **named)
        except (
            OSError,
            EOFError,
            UnpicklingError,
        ) as error:  # no loop raises these, so the cache did
            log.warning(
                "compiling without Numba's cache (NUMBA_CACHE_DIR), which is full or damaged: %r",
                error,
            )
            native = uncached
            return native(*arguments, **named)

    return call


@overload(together, inline="always")
def _together(start, stop):  # type: ignore[no-untyped-def]
    return lambda start, stop: range(
        np.uint64(start), np.uint64(stop)
    )  # unsigned, so that the loop is vectorised


@register_jitable  # type: ignore[untyped-decorator]
def _gallop(values: Any, value: float, low: int, past_equal: bool) -> int:
    """The loops' searches end near where they start, so the step doubles, and then halves."""
    step, growing = 1, True
    while step:
        at = np.uint64(low + step - 1)
        passed = low + step <= len(values) and (
            values[at] <= value if past_equal else values[at] < value
        )
        low += step * passed
        growing &= passed
        step = step << 1 if growing else step >> 1
    return low


overload(bisect_left)(lambda a, x, lo: lambda a, x, lo: _gallop(a, x, lo, False))
overload(bisect_right)(lambda a, x, lo: lambda a, x, lo: _gallop(a, x, lo, True))
