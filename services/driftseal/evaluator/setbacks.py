"""The monitors whose windows cannot be judged for now, and when to try each again."""

import time
from dataclasses import dataclass

_FIRST_WAIT_SECONDS = 0.5
_LONGEST_WAIT_SECONDS = 60.0
_LASTING_FAILURES = 3  # in a row. By then a new reader has met its other monitors.


@dataclass
class _Setback:
    failures: int = 0
    wait_seconds: float = _FIRST_WAIT_SECONDS
    retry_at: float = 0.0


class Setbacks:
    def __init__(self) -> None:
        self._monitors: set[str] = set()  # all that were tried
        self._by_monitor: dict[str, _Setback] = {}

    def __len__(self) -> int:
        return len(self._by_monitor)

    def __contains__(self, monitor: str) -> bool:
        return monitor in self._by_monitor

    def may_try(self, monitor: str) -> bool:
        self._monitors.add(monitor)
        return monitor not in self or time.monotonic() >= self._by_monitor[monitor].retry_at

    def add(self, monitor: str) -> None:
        setback = self._by_monitor.setdefault(monitor, _Setback())
        setback.failures += 1
        setback.retry_at = time.monotonic() + setback.wait_seconds
        setback.wait_seconds = min(2 * setback.wait_seconds, _LONGEST_WAIT_SECONDS)

    def clear(self, monitor: str) -> None:
        self._by_monitor.pop(monitor, None)

    @property
    def are_general(self) -> bool:
        """Whether most monitors keep failing, as when the store is down."""
        lasting = sum(each.failures >= _LASTING_FAILURES for each in self._by_monitor.values())
        return 2 * lasting > len(self._monitors)
