"""What an audit looked at, and what it found wrong."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from driftseal.contracts.errors import BadEvidence


class AuditProblem(NamedTuple):
    monitor: str | None
    problem: str


class RetiredResult(NamedTuple):
    """A result whose method this release no longer has."""

    monitor: str
    verdict: str  # its path in the store
    check: str
    segment: str
    method: str
    release: str  # the last that can replay it


@dataclass
class AuditReport:
    counts: Counter[str] = field(default_factory=Counter)
    problems: dict[AuditProblem, None] = field(default_factory=dict)  # an ordered set
    retired: list[RetiredResult] = field(default_factory=list)
    found: list[str] = field(default_factory=list)  # what a bundle's verdicts say, in sentences
    sealed_by: dict[str, datetime] = field(default_factory=dict)
    """Of what retention has "folded" or "pruned": when the assembler had sealed it all."""

    def include(self, other: "AuditReport") -> None:
        self.counts.update(other.counts)
        self.problems |= other.problems
        self.retired += other.retired
        self.found += other.found
        for fate, moment in other.sealed_by.items():
            self.note_sealed_by(fate, moment)

    def note_sealed_by(self, fate: str, moment: datetime) -> None:
        self.sealed_by[fate] = max(moment, self.sealed_by.get(fate, moment))

    def add(self, monitor: str | None, problem: str) -> None:
        self.problems[AuditProblem(monitor, problem)] = None

    def has_problem_with(self, monitor: str) -> bool:
        return any(problem.monitor == monitor for problem in self.problems)

    @contextmanager
    def catching(self, monitor: str | None, where: str = "") -> Iterator[None]:
        """`BadEvidence` ends the block and becomes a problem, so that the audit goes on."""
        try:
            yield
        except BadEvidence as error:
            self.add(monitor, f"{where}: {error}" if where else str(error))
