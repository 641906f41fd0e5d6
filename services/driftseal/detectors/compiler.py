"""Compiles loops with Numba, and gives it native forms of the helpers that they call."""

import logging
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from pickle import UnpicklingError
from typing import Any

import numpy as np
from numba import njit
from numba.extending import intrinsic, overload, register_jitable

from driftseal.detectors.loops import shared_bits, together

log = logging.getLogger(__name__)

_CACHE_ERRORS = (OSError, EOFError, UnpicklingError)  # no loop raises these itself


def compile_loop(function: Callable[..., Any], options: dict[str, Any]) -> Callable[..., Any]:
    """The function as native code, which is cached on disk where that is possible."""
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
        except _CACHE_ERRORS as error:
            log.warning(
                "compiling without Numba's cache (NUMBA_CACHE_DIR), which is full or damaged: %r",
                error,
            )
            native = uncached
            return native(*arguments, **named)

    return call


@overload(together, inline="always")
def _together(start, stop):  # type: ignore[no-untyped-def]
    # Unsigned indices need no test for wrapping around, so the loop can be vectorised.
    return lambda start, stop: range(np.uint64(start), np.uint64(stop))


@intrinsic  # type: ignore[untyped-decorator]
def _count_bits(typing_context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@overload(shared_bits)
def _shared_bits(words, others):  # type: ignore[no-untyped-def]
    def count(words, others):  # type: ignore[no-untyped-def]
        total = np.uint64(0)
        for at in range(len(words)):
            total += _count_bits(words[at] & others[at])
        return total

    return count


@register_jitable  # type: ignore[untyped-decorator]
def _gallop(values: Any, value: float, low: int, past_equal: bool) -> int:
    """Exponential search from `low`, which beats bisection when the answer is near.

    The step doubles until it overshoots, and then halves.
    """
    step = 1
    growing = True
    while step:
        at = np.uint64(low + step - 1)
        passed = False
        if low + step <= len(values):
            passed = values[at] <= value if past_equal else values[at] < value
        low += step if passed else 0
        growing &= passed
        step = step << 1 if growing else step >> 1
    return low


@overload(bisect_left)
def _bisect_left(a, x, lo):  # type: ignore[no-untyped-def]
    return lambda a, x, lo: _gallop(a, x, lo, False)


@overload(bisect_right)
def _bisect_right(a, x, lo):  # type: ignore[no-untyped-def]
    return lambda a, x, lo: _gallop(a, x, lo, True)
