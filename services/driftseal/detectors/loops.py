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
_STEPS_OF_A_LIBRARY = 50_000  # few, because a long-lived process will soon repay compiling
_STEPS_OF_A_COMMAND = 600_000  # about as long as loading Numba takes


@dataclass
class _Budget:
    steps: int


_budget = _Budget(_STEPS_OF_A_LIBRARY)  # for the whole process


def expect_short_run() -> None:
    """Puts off compiling for longer, in a process that does one job and ends."""
    if _budget.steps > 0:
        _budget.steps = _STEPS_OF_A_COMMAND


def compiled(**options: Any) -> Callable[[Callable[Arguments, Value]], Callable[Arguments, Value]]:
    """Decorates a loop that is always too slow in Python. The options are Numba's."""

    def decorate(function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
        native = _on_demand(function, options)

        @wraps(function)
        def call(*arguments: Arguments.args, **named: Arguments.kwargs) -> Value:
            return native()(*arguments, **named)

        return call

    return decorate


def compiled_when_busy(
    steps: Callable[..., int],
) -> Callable[[Callable[Arguments, Value]], Callable[Arguments, Value]]:
    """Decorates a loop that Python runs until the budget is spent.

    `steps` takes the loop's arguments, and estimates its cost in Python.
    """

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
        # Loading Numba takes half a second, which small jobs never need.
        from driftseal.detectors.compiler import compile_loop  # noqa: PLC0415

        _budget.steps = 0
        return compile_loop(function, options)

    return native


def together(start: int, stop: int) -> Iterable[Any]:
    """A `range` for a loop with independent iterations. Python gets one slice, to run at once."""
    return (slice(start, stop),)


def shared_bits(words: Any, others: Any) -> Any:
    """The bits that are set in both, along the last axis. Numba lacks NumPy's count of bits."""
    return np.bitwise_count(words & others).sum(axis=-1, dtype=np.uint32)
