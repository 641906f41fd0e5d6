"""A set of monitors, as tokens, routes and filters name one."""

from dataclasses import dataclass
from typing import Annotated, Self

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

    @classmethod
    def matching(cls, pattern: str) -> Self:
        """The scope of a filter, in which an empty pattern picks every monitor."""
        return cls((pattern or "*",))

    def covers(self, monitor: str) -> bool:
        for pattern in self.patterns:
            if pattern == monitor:
                return True
            if pattern.endswith("*") and monitor.startswith(pattern.removesuffix("*")):
                return True
        return False

    def clause(self, monitor: ColumnElement[str]) -> ColumnElement[bool]:
        """`covers` as an SQL condition on a column of names."""
        if "*" in self.patterns:
            return true()
        tests = []
        for pattern in self.patterns:
            if pattern.endswith("*"):
                prefix = pattern.removesuffix("*")
                # Not LIKE, which ignores case in SQLite.
                tests.append(func.substr(monitor, 1, len(prefix)) == prefix)
            else:
                tests.append(monitor == pattern)
        return or_(false(), *tests)


EVERY_MONITOR = Scope(("*",))
Patterns = Annotated[tuple[str, ...], AfterValidator(lambda patterns: Scope(patterns).patterns)]
