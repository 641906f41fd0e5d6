"""What an audit looked at, and what it found wrong."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from driftseal.contracts.errors import BadEvidence


class AuditProblem(NamedTuple):
    monitor: str | None
    problem: str


class RetiredResult(NamedTuple):
    """One that this release cannot replay."""

    monitor: str
    verdict: str  # its path in the store
    check: str
    segment: str
    method: str
    release: str  # that replays it


@dataclass
class AuditReport:
    counts: Counter[str] = field(default_factory=Counter)
    problems: dict[AuditProblem, None] = field(
        default_factory=dict
    )  # a set, in the order of finding
    retired: list[RetiredResult] = field(default_factory=list)

    def add(self, monitor: str | None, problem: str) -> None:
        self.problems[AuditProblem(monitor, problem)] = None

    @contextmanager
    def noting(self, monitor: str | None, where: str = "") -> Iterator[None]:
        """Bad evidence ends the block, and the audit goes on."""
        try:
            yield
        except BadEvidence as error:
            self.add(monitor, f"{where}: {error}" if where else str(error))
