"""Loops that Numba compiles once there is enough work to repay it.

Loading Numba takes half a second, and compiling takes seconds more on the first run after an
install. So Python runs the same loops, with equal results, until a budget of steps is spent. Steps
are counted from the sizes of the arguments, so the same job always takes the same path.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

# A step is about a microsecond of Python.
_STEPS_OF_A_LIBRARY = 50_000  # it will be called again and again
_STEPS_OF_A_COMMAND = 600_000  # as long as loading Numba takes


@dataclass
class _Budget:
    steps: int


_budget = _Budget(_STEPS_OF_A_LIBRARY)  # for the whole process


def expect_short_run() -> None:
    """For a process that does one job and ends."""
    if _budget.steps > 0:
        _budget.steps = _STEPS_OF_A_COMMAND


def compiled(function: Callable[Arguments, Value], **options: Any) -> Callable[Arguments, Value]:
    """For a loop that no job is small enough to run in Python. Numba loads at the first call."""
    native = _on_demand(function, options)

    @wraps(function)
    def call(*arguments: Arguments.args, **named: Arguments.kwargs) -> Value:
        return native()(*arguments, **named)

    return call


def compiled_when_busy(
    steps: Callable[..., int],
) -> Callable[[Callable[Arguments, Value]], Callable[Arguments, Value]]:
    """`steps` takes the loop's arguments, and estimates its cost in Python."""

    def decorate(function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
        native = _on_demand(function, {})

        @wraps(function)
        def call(*arguments: Arguments.args, **named: Arguments.kwargs) -> Value:
            if _budget.steps > 0:
                _budget.steps -= steps(*arguments, **named)
            if _budget.steps <= 0:
                return native()(*arguments, **named)
            with np.errstate(all="ignore"):  # as in compiled code
                return function(*arguments, **named)

        return call

    return decorate


def _on_demand(
    function: Callable[..., Value], options: dict[str, Any]
) -> Callable[[], Callable[..., Value]]:
    @cache
    def native() -> Callable[..., Value]:
        from driftseal.detectors.compiler import compile_loop  # this is what loads Numba

        _budget.steps = 0
        return compile_loop(function, options)

    return native


def together(start: int, stop: int) -> Iterable[Any]:
    """A range whose turns do not depend on each other. Python takes them at once, as a slice."""
    return (slice(start, stop),)
