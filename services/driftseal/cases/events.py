"""What happens to a case, for its history and for destinations."""

from datetime import datetime
from typing import Literal
from uuid import uuid4

from pydantic import BaseModel, Field

from driftseal.cases.case import Case

Happening = Literal[
    "opened", "recurred", "worsened", "continued", "recovered", "woke",
    "claimed", "released", "snoozed", "resolved", "reopened", "commented",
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


class Change(Entry):
    """An entry with its case, for a destination."""

    case: Case  # as the change left it
    also_in: list[str] = []  # other segments with the same drift


class Heartbeat(Event):
    """A sign of life, so that a destination can tell silence from an outage."""

    every_seconds: int
    monitors: int
    open_cases: int
