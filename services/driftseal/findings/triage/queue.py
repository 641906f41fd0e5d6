"""The cases that a filter picks, in the order of the queue."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, FromClause, func, select, tuple_

from driftseal.cases.case import Case, Condition, Status
from driftseal.contracts.errors import NotFound
from driftseal.findings.triage.case_rows import read
from driftseal.findings.triage.search import has_word
from driftseal.infra.access import Principal
from driftseal.infra.access.scope import EVERY_MONITOR, Scope
from driftseal.infra.database.tables import cases, history
from driftseal.policy.severity import Severity

_CALLS_FOR_A_LOOK = ("opened", "recurred", "worsened", "continued", "woke", "reopened")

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
    q: Words = Field(default="", description="Words of its row in the queue, or its features.")

    def clauses(self, scope: Scope, cases: FromClause = cases) -> list[ColumnElement[bool]]:
        """The conditions for the cases that this filter picks within the scope."""
        among: dict[ColumnElement[str], Sequence[str]] = {
            cases.c.status: self.status,
            cases.c.condition: self.condition,
            cases.c.severity: self.severity,
        }
        equal = {
            cases.c.check_name: self.check,
            cases.c.segment: self.segment,
            cases.c.team: self.team,
            cases.c.assignee: self.assignee,
        }
        clauses = [
            scope.clause(cases.c.monitor),
            Scope.matching(self.monitor).clause(cases.c.monitor),
        ]
        clauses += [column.in_(values) for column, values in among.items() if values]
        clauses += [column == value for column, value in equal.items() if value]
        clauses += [has_word(cases, word) for word in self.q.split()]
        return clauses

    def incident_clauses(self, scope: Scope) -> list[ColumnElement[bool]]:
        """As `clauses`, without the cases whose lead is picked too, and stands for them."""
        lead = cases.alias("lead")
        is_shown = select(lead.c.id).where(lead.c.id == cases.c.led_by, *self.clauses(scope, lead))
        is_same_run = cases.c.until >= lead.c.since
        is_one_incident = (lead.c.condition != "recovered") | (cases.c.condition == "recovered")
        has_shown_lead = is_shown.where(
            is_one_incident, is_same_run, lead.c.status == cases.c.status
        ).exists()
        return [*self.clauses(scope), cases.c.led_by.is_(None) | ~has_shown_lead]


OPEN = CaseFilter(status=["new", "claimed", "snoozed"], condition=["drifting", "unmeasured"])


def prepare_for_incidents(connection: Connection) -> None:
    """Postgres prices the look-up of a lead into every row, and would then compile the query.

    That takes longer than to run it.
    """
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("SET LOCAL jit = off")


def list_cases(
    connection: Connection,
    wanted: CaseFilter = OPEN,
    scope: Scope = EVERY_MONITOR,
    limit: int | None = None,
    after: tuple[int, int] | None = None,
    as_incidents: bool = False,
) -> list[Case]:
    """In the order of the queue. `after` is the `sort_key` of the last case seen."""
    clauses = wanted.incident_clauses(scope) if as_incidents else wanted.clauses(scope)
    query = (
        select(cases)
        .where(*clauses)
        .order_by(cases.c.priority.desc(), cases.c.id.desc())
        .limit(limit)
    )
    if after:
        query = query.where(tuple_(cases.c.priority, cases.c.id) < after)
    return read(connection, query)


def moved_ahead(
    connection: Connection,
    wanted: CaseFilter,
    scope: Scope,
    place: tuple[int, int],
    line_id: int,
    limit: int,
) -> list[Case]:
    """The incidents at or before this `sort_key` that have had news since that line of history."""
    news = select(history.c.case_id).where(
        history.c.id > line_id, history.c.action.in_(_CALLS_FOR_A_LOOK)
    )
    query = select(cases).where(
        *wanted.incident_clauses(scope),
        cases.c.id.in_(news),
        tuple_(cases.c.priority, cases.c.id) >= place,
    )
    return read(connection, query.order_by(cases.c.priority.desc(), cases.c.id.desc()).limit(limit))


def followers(connection: Connection, leads: Sequence[Case], scope: Scope) -> dict[int, list[Case]]:
    """By each lead's id, the other cases of its incident, the worst first."""
    by_id = {lead.id: lead for lead in leads}
    query = select(cases).where(cases.c.led_by.in_(by_id), scope.clause(cases.c.monitor))
    found: dict[int, list[Case]] = {lead.id: [] for lead in leads}
    for case in read(connection, query.order_by(cases.c.priority.desc(), cases.c.id)):
        if case.led_by and case.is_with(by_id[case.led_by]):
            found[case.led_by].append(case)
    return found


def sort_key(case: Case) -> tuple[int, int]:
    """The queue begins with the highest."""
    return case.priority, case.id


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
    """The incidents by status, and how many of the claimed ones are this person's."""
    assigned = func.count().filter(cases.c.assignee == who.name)
    clauses = wanted.incident_clauses(who.scope)
    query = select(cases.c.status, func.count(), assigned).where(*clauses)
    by_status = {}
    own_claims = 0
    for status, count, own in connection.execute(query.group_by(cases.c.status)):
        by_status[status] = count
        if status == "claimed":
            own_claims = own
    return by_status, own_claims


def get_cases(connection: Connection, ids: Sequence[int], scope: Scope) -> list[Case]:
    """Those that exist within the scope."""
    query = select(cases).where(cases.c.id.in_(ids), scope.clause(cases.c.monitor))
    return read(connection, query.order_by(cases.c.id))


def get_case(connection: Connection, case_id: int, scope: Scope = EVERY_MONITOR) -> Case:
    """Raises `NotFound`, also for a case outside the scope."""
    found = get_cases(connection, [case_id], scope)
    if not found:
        raise NotFound(f"there is no case {case_id}")
    return found[0]
