"""Cases, their history, and what can be done to them."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import TypeAdapter

from driftseal.cases.case import Case
from driftseal.cases.events import Line
from driftseal.findings.triage import history, queue
from driftseal.findings.triage.actions import Action, act
from driftseal.web.api.paging import Number, Page, Paging, page
from driftseal.web.context import Id, Site, Who

router = APIRouter(tags=["cases"])

CASE_CURSOR = TypeAdapter(tuple[Number, Number])
_HISTORY_CURSOR = TypeAdapter(Number)


class CaseQuery(Paging, queue.CaseFilter):
    pass


@router.get("/cases")
def list_cases(site: Site, who: Who, query: Annotated[CaseQuery, Query()]) -> Page[Case]:
    """In the order of the queue: the most severe first, and recovered cases last."""
    after = query.after(CASE_CURSOR)
    with site.database.reading() as connection:
        found = queue.list_cases(connection, query, who.scope, query.limit + 1, after)
    return page(found, query.limit, queue.sort_key)


@router.get("/cases/{case_id}")
def get_case(site: Site, who: Who, case_id: Id) -> Case:
    with site.database.reading() as connection:
        return queue.get_case(connection, case_id, who.scope)


@router.get("/cases/{case_id}/history")
def list_history(
    site: Site, who: Who, case_id: Id, query: Annotated[Paging, Query()]
) -> Page[Line]:
    """Newest first."""
    with site.database.reading() as connection:
        case = queue.get_case(connection, case_id, who.scope)
        lines = history.lines(connection, case.id, query.limit + 1, query.after(_HISTORY_CURSOR))
    return page(lines, query.limit, lambda line: line.id)


@router.post("/cases/{case_id}/actions")
def act_on_case(site: Site, who: Who, case_id: Id, action: Action) -> Case:
    """Claim, release, snooze, resolve, reopen or comment."""
    with site.database.writing() as connection:
        return act(connection, who, case_id, action, datetime.now(UTC))
