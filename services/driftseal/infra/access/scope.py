"""A set of monitors, as tokens, routes and filters name one."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator
from sqlalchemy import ColumnElement, false, func, or_, true

from driftseal.contracts.errors import BadInput
from driftseal.contracts.names import is_monitor_name


@dataclass(frozen=True)
class Scope:
    patterns: tuple[str, ...]
    """Each is a monitor's name, or the start of names and then "*"."""

    def __post_init__(self) -> None:
        for pattern in self.patterns:
            if pattern != "*" and not is_monitor_name(pattern.removesuffix("*")):
                raise BadInput(
                    f"{pattern[:140]!r} is neither a monitor's name nor a pattern such as fraud/*"
                )

    def covers(self, monitor: str) -> bool:
        return any(
            monitor.startswith(p[:-1]) if p.endswith("*") else monitor == p for p in self.patterns
        )

    def clause(self, monitor: ColumnElement[str]) -> ColumnElement[bool]:
        if "*" in self.patterns:
            return true()
        # Not LIKE, which ignores case in SQLite.
        tests = (
            func.substr(monitor, 1, len(p) - 1) == p[:-1] if p[-1] == "*" else monitor == p
            for p in self.patterns
        )
        return or_(false(), *tests)


EVERY_MONITOR = Scope(("*",))
Patterns = Annotated[tuple[str, ...], AfterValidator(lambda patterns: Scope(patterns).patterns)]
