"""What happens to a case, for its history and for destinations."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal
from uuid import uuid4

from pydantic import BaseModel, Field

from driftseal.cases.case import Case
from driftseal.policy.severity import Severity

Happening = Literal[
    "opened", "recurred", "worsened", "continued", "recovered", "woke",
    "claimed", "released", "snoozed", "resolved", "reopened", "commented", "undone",
]  # fmt: skip


class Event(BaseModel):
    """Anything that is sent to a destination."""

    uid: str = Field(default_factory=lambda: str(uuid4()))
    at: datetime


class Entry(Event):
    """What happened to a case."""

    action: Happening
    actor: str | None = Field(default=None, description="Null when the machine did it.")
    note: str | None = None
    alert: bool = Field(default=False, description="Whether it asked for a person's attention.")


class Line(Entry):
    """An entry as the history of a case holds it, with its number."""

    id: int


AlertKind = Literal["break", "drift", "gap"]


@dataclass(frozen=True)
class News:
    """What is new in a case. Its event tells this, and not all that the case holds."""

    kind: AlertKind
    severity: Severity
    features: list[str]
    summary: str
    slice: dict[str, str] = field(default_factory=dict)
    also_in: list[str] = field(default_factory=list)  # other segments of the same incident
    lead: Case | None = None  # whose alert stands for it

    def told_of(self, case: Case) -> Case:
        """The case as its event shows it."""
        return case.but(severity=self.severity, features=self.features, summary=self.summary)


class Change(Entry):
    """An entry with its case, for a destination."""

    case: Case  # as the change left it
    also_in: list[str] = []  # other segments of the same incident
    lead: Case | None = None  # whose alert stands for this change, which would otherwise be one


class Heartbeat(Event):
    """A sign of life, so that a destination can tell silence from an outage."""

    every_seconds: int
    monitors: int
    open_cases: int
