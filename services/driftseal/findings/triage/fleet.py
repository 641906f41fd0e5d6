"""Monitors, each with its state now and over time."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, case, func, select, tuple_

from driftseal.findings.triage.queue import Pattern, Words
from driftseal.infra.access.scope import Scope
from driftseal.infra.database.tables import monitors, spans

State = Literal["drifting", "unmeasured", "clean"]
WORST_FIRST: tuple[State, ...] = ("drifting", "unmeasured", "clean")

# Clean only when the newest window was, and no case says otherwise.
_RANK = case(
    ((monitors.c.condition == "drifting") | (monitors.c.last_status == "FINDING"), 0),
    (monitors.c.condition.is_(None) & (monitors.c.last_status == "NO_FINDING"), 2),
    else_=1,
)


class FleetFilter(BaseModel):
    monitor: Pattern = ""
    state: list[State] = []
    q: Words = ""

    def clauses(self, scope: Scope) -> list[ColumnElement[bool]]:
        name = monitors.c.name
        found = [name != "", scope.clause(name), Scope((self.monitor or "*",)).clause(name)]
        found += [name.icontains(self.q.strip(), autoescape=True)] if self.q else []
        return found + (
            [_RANK.in_([WORST_FIRST.index(state) for state in self.state])] if self.state else []
        )


class Standing(BaseModel):
    monitor: str
    state: State
    policy_version: int | None
    measured_until: datetime | None

    @property
    def place(self) -> tuple[int, str]:
        return WORST_FIRST.index(self.state), self.monitor


class Span(NamedTuple):
    since: datetime
    until: datetime
    revision: int
    finding_status: str


def standings(
    connection: Connection,
    wanted: FleetFilter,
    scope: Scope,
    limit: int,
    after: tuple[int, str] | None,
) -> list[Standing]:
    """The worst first, and then by name."""
    rank = _RANK.label("rank")
    query = select(monitors.c.name, rank, monitors.c.policy_version, monitors.c.last_until).where(
        *wanted.clauses(scope)
    )
    if after:
        query = query.where(tuple_(_RANK, monitors.c.name) > after)
    return [
        Standing(monitor=name, state=WORST_FIRST[at], policy_version=version, measured_until=until)
        for name, at, version, until in connection.execute(
            query.order_by(rank, monitors.c.name).limit(limit)
        )
    ]


def count_by_state(connection: Connection, wanted: FleetFilter, scope: Scope) -> dict[State, int]:
    rank = _RANK.label("rank")
    counts = dict(
        connection.execute(
            select(rank, func.count()).where(*wanted.clauses(scope)).group_by("rank")
        ).all()
    )
    return {state: counts.get(at, 0) for at, state in enumerate(WORST_FIRST)}


def spans_of(
    connection: Connection, names: Sequence[str], since: datetime, until: datetime
) -> dict[str, list[Span]]:
    """Revisions come after what they amend."""
    query = select(*spans.c["monitor", "since", "until", "revision", "finding_status"])
    query = query.where(spans.c.monitor.in_(names), spans.c.until > since, spans.c.since < until)
    found: defaultdict[str, list[Span]] = defaultdict(list)
    for name, *span in connection.execute(query.order_by(spans.c.revision)):
        found[name].append(Span(*span))
    return found
