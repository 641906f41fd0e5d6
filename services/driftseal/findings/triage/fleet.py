"""Monitors, each with its state now and over time."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal, NamedTuple, get_args

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, case, false, func, select, tuple_

from driftseal.findings.triage.queue import Pattern, Words
from driftseal.infra.access.scope import Scope
from driftseal.infra.database.queries import NOT_RETIRED
from driftseal.infra.database.tables import monitors, spans

State = Literal["drifting", "unmeasured", "stale", "learning", "paused", "clean"]
WORST_FIRST: tuple[State, ...] = get_args(State)

_STALE_AFTER = timedelta(days=7)  # where no result is due by the wall clock
_IS_DRIFTING = (monitors.c.condition == "drifting") | (monitors.c.last_status == "FINDING")
# It is clean only when its newest window was, and no case says otherwise.
_IS_CLEAN = monitors.c.condition.is_(None) & (monitors.c.last_status == "NO_FINDING")


def _rank(now: datetime | None) -> ColumnElement[int]:
    """A monitor's state, as its index in WORST_FIRST. Without `now`, none is stale."""
    is_old: ColumnElement[bool] = false()
    if now:
        is_old = monitors.c.due_at.is_(None) & (monitors.c.last_until < now - _STALE_AFTER)
        is_old |= monitors.c.due_at < now
    return case(
        (monitors.c.stage == "paused", WORST_FIRST.index("paused")),
        (_IS_DRIFTING, WORST_FIRST.index("drifting")),
        (monitors.c.stage == "learning", WORST_FIRST.index("learning")),
        (_IS_CLEAN & is_old, WORST_FIRST.index("stale")),
        (_IS_CLEAN, WORST_FIRST.index("clean")),
        else_=WORST_FIRST.index("unmeasured"),
    )


class FleetFilter(BaseModel):
    monitor: Pattern = ""
    state: list[State] = []
    q: Words = ""

    def clauses(self, scope: Scope, now: datetime | None = None) -> list[ColumnElement[bool]]:
        """The conditions for the monitors that this filter picks within the scope."""
        name = monitors.c.name
        clauses = [name != "", scope.clause(name), Scope.matching(self.monitor).clause(name)]
        clauses.append(NOT_RETIRED)
        if self.q:
            clauses.append(name.icontains(self.q.strip(), autoescape=True))
        if self.state:
            clauses.append(_rank(now).in_([WORST_FIRST.index(state) for state in self.state]))
        return clauses


class Standing(BaseModel):
    monitor: str
    state: State
    policy_version: int | None
    measured_until: datetime | None

    @property
    def sort_key(self) -> tuple[int, str]:
        return WORST_FIRST.index(self.state), self.monitor


class StatusSpan(NamedTuple):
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
    now: datetime | None = None,
) -> list[Standing]:
    """The worst first, and then by name. `after` is the sort key of the last one seen."""
    rank = _rank(now).label("rank")
    query = (
        select(monitors.c.name, rank, monitors.c.policy_version, monitors.c.last_until)
        .where(*wanted.clauses(scope, now))
        .order_by(rank, monitors.c.name)
        .limit(limit)
    )
    if after:
        query = query.where(tuple_(_rank(now), monitors.c.name) > after)
    return [
        Standing(
            monitor=row.name,
            state=WORST_FIRST[row.rank],
            policy_version=row.policy_version,
            measured_until=row.last_until,
        )
        for row in connection.execute(query)
    ]


def state_of(connection: Connection, monitor: str, now: datetime) -> State | Literal["retired"]:
    rank = connection.scalar(select(_rank(now)).where(monitors.c.name == monitor, NOT_RETIRED))
    return "retired" if rank is None else WORST_FIRST[rank]


def count_by_state(
    connection: Connection, wanted: FleetFilter, scope: Scope, now: datetime | None = None
) -> dict[State, int]:
    query = select(_rank(now).label("rank"), func.count()).where(*wanted.clauses(scope, now))
    counts = dict(connection.execute(query.group_by("rank")).all())
    return {state: counts.get(rank, 0) for rank, state in enumerate(WORST_FIRST)}


def spans_of(
    connection: Connection, names: Sequence[str], since: datetime, until: datetime
) -> dict[str, list[StatusSpan]]:
    """Each monitor's spans that overlap this time. Revisions come after what they amend."""
    query = select(*spans.c["monitor", "since", "until", "revision", "finding_status"])
    query = query.where(spans.c.monitor.in_(names), spans.c.until > since, spans.c.since < until)
    found: defaultdict[str, list[StatusSpan]] = defaultdict(list)
    for name, *span in connection.execute(query.order_by(spans.c.revision)):
        found[name].append(StatusSpan(*span))
    return found
