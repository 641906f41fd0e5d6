"""The cases that a filter picks, in the order of the queue."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, func, select, tuple_

from driftseal.cases.case import Case, Condition, Status
from driftseal.contracts.errors import NotFound
from driftseal.findings.triage.case_rows import read
from driftseal.infra.access import Principal
from driftseal.infra.access.scope import EVERY_MONITOR, Scope
from driftseal.infra.database.tables import cases
from driftseal.policy.severity import Severity

Words = Annotated[str, Field(max_length=600, pattern=r"^[^\x00]*$")]
Pattern = Annotated[
    Words,
    Field(
        pattern=r"^([A-Za-z0-9][A-Za-z0-9._:/-]{0,127})?\*?$",
        description="A name, or such as fraud/*.",
    ),
]


class CaseFilter(BaseModel):
    """What is left empty picks every case."""

    status: list[Status] = []
    condition: list[Condition] = []
    severity: list[Severity] = []
    monitor: Pattern = ""
    check: Words = ""
    segment: Words = ""
    team: Words = ""
    assignee: Words = ""
    q: Words = Field(default="", description="Words in the monitor, segment, summary or features.")

    def clauses(self, scope: Scope) -> list[ColumnElement[bool]]:
        c = cases.c
        among: dict[ColumnElement[str], Sequence[str]] = {
            c.status: self.status,
            c.condition: self.condition,
            c.severity: self.severity,
        }
        equal = {
            c.check_name: self.check,
            c.segment: self.segment,
            c.team: self.team,
            c.assignee: self.assignee,
        }
        found = [scope.clause(c.monitor), Scope((self.monitor or "*",)).clause(c.monitor)]
        found += [column.in_(values) for column, values in among.items() if values]
        found += [column == value for column, value in equal.items() if value]
        found += [c.words.contains(word, autoescape=True) for word in self.q.lower().split()]
        return found


OPEN = CaseFilter(status=["new", "claimed", "snoozed"], condition=["drifting", "unmeasured"])


def list_cases(
    connection: Connection,
    wanted: CaseFilter = OPEN,
    scope: Scope = EVERY_MONITOR,
    limit: int | None = None,
    after: tuple[int, int] | None = None,
) -> list[Case]:
    """`after` is the priority and id of the last case seen."""
    query = (
        select(cases)
        .where(*wanted.clauses(scope))
        .order_by(cases.c.priority.desc(), cases.c.id.desc())
        .limit(limit)
    )
    return read(
        connection, query.where(tuple_(cases.c.priority, cases.c.id) < after) if after else query
    )


def count_by_status(
    connection: Connection, wanted: CaseFilter, scope: Scope = EVERY_MONITOR
) -> dict[str, int]:
    query = (
        select(cases.c.status, func.count()).where(*wanted.clauses(scope)).group_by(cases.c.status)
    )
    return dict(connection.execute(query).all())


def count_for(
    connection: Connection, wanted: CaseFilter, who: Principal
) -> tuple[dict[str, int], int]:
    """The counts by status, and how many of the claimed ones are this person's, in one pass."""
    held = func.count().filter(cases.c.assignee == who.name)
    query = (
        select(cases.c.status, func.count(), held)
        .where(*wanted.clauses(who.scope))
        .group_by(cases.c.status)
    )
    rows = connection.execute(query).all()
    return {status: count for status, count, _ in rows}, sum(
        own for status, _, own in rows if status == "claimed"
    )


def get_case(connection: Connection, case_id: int, scope: Scope = EVERY_MONITOR) -> Case:
    if not (
        found := read(
            connection, select(cases).where(cases.c.id == case_id, scope.clause(cases.c.monitor))
        )
    ):
        raise NotFound(f"there is no case {case_id}")
    return found[0]
