"""Loops that Numba compiles once there is enough work to repay it. Until then Python runs them, with equal results.

Loading Numba takes half a second, and compiling takes seconds more on the first run after an install.
"""

import time
from collections.abc import Callable, Iterable
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

_LARGEST_INTERPRETED = 30_000  # values in an array: a larger one marks a large job


class _Patience:
    """How long Python may still spend on loops, in the whole process."""

    seconds = 0.05  # a library or service will be called again and again


def expect_short_run() -> None:
    """For a process that does one job and ends: Python may take as long as loading Numba would."""
    if _Patience.seconds > 0:
        _Patience.seconds = 0.6


def compiled(function: Callable[Arguments, Value], **options: Any) -> Callable[Arguments, Value]:
    """For a loop that no job is small enough to run in Python. Numba loads at the first call."""
    native = _on_demand(function, options)

    @wraps(function)
    def call(*arguments: Arguments.args, **named: Arguments.kwargs) -> Value:
        return native()(*arguments, **named)

    return call


def compiled_when_busy(function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    native = _on_demand(function, {})

    @wraps(function)
    def call(*arguments: Arguments.args, **named: Arguments.kwargs) -> Value:
        if _Patience.seconds <= 0 or max(getattr(each, "size", 0) for each in arguments) > _LARGEST_INTERPRETED:
            return native()(*arguments, **named)
        started = time.thread_time()
        with np.errstate(all="ignore"):  # as in compiled code
            value = function(*arguments, **named)
        _Patience.seconds -= time.thread_time() - started
        return value

    return call


def _on_demand(function: Callable[..., Value], options: dict[str, Any]) -> Callable[[], Callable[..., Value]]:
    @cache
    def native() -> Callable[..., Value]:
        from driftseal.detectors.compiler import compile_loop

        _Patience.seconds = 0
        return compile_loop(function, options)

    return native


def together(start: int, stop: int) -> Iterable[Any]:
    """A range whose turns do not depend on each other. Python takes them all in one turn, as a slice."""
    return (slice(start, stop),)
