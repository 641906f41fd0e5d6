"""The queue, and the form that acts on cases."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import BaseModel, Field, TypeAdapter, ValidationError, model_validator

from driftseal.cases.case import ALL_CHECKS, SEVERITIES, Case, Status
from driftseal.contracts.errors import BadInput, Conflict, NotFound
from driftseal.contracts.spelling import counted, shortened
from driftseal.findings.routing import outbox
from driftseal.findings.triage import queue
from driftseal.findings.triage.actions import Action, act
from driftseal.web.api.cases import PLACE, CaseQuery
from driftseal.web.api.paging import Number, page
from driftseal.web.context import Site, Who
from driftseal.web.guard import require_csrf_token
from driftseal.web.pages.rendering import Notice, go_to, render

router = APIRouter()

_ACTION: TypeAdapter[Action] = TypeAdapter(Action)
_VIEWS: dict[str, list[Status]] = {
    "open": ["new", "claimed"],
    "mine": ["claimed"],
    "snoozed": ["snoozed"],
    "resolved": ["resolved"],
    "all": ["new", "claimed", "snoozed", "resolved"],
}
_DONE = {
    "claim": "Claimed",
    "release": "Released",
    "snooze": "Snoozed",
    "resolve": "Resolved",
    "reopen": "Reopened",
    "comment": "Commented on",
}
_UNDO = {"claim": "release", "release": "claim", "snooze": "reopen", "resolve": "reopen"}


class QueueQuery(CaseQuery):
    view: Literal["open", "mine", "snoozed", "resolved", "all"] = "open"
    limit: int = Field(default=50, ge=1, le=200)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: dict[str, object]) -> dict[str, object]:
        """A menu that is left on "any" sends an empty value."""
        return {name: value for name, value in given.items() if value != [""]}


class Order(BaseModel):
    csrf: str = ""
    do: str  # an action, and after a colon its hours or resolution
    case: list[Number] = Field(default=[], max_length=200)
    note: str = ""
    back: str = "/"


@router.get("/")
def queue_page(
    request: Request, site: Site, who: Who, query: Annotated[QueueQuery, Query()]
) -> Response:
    mine = query.model_copy(update={"status": _VIEWS["mine"], "assignee": who.name})
    wanted = (
        mine
        if query.view == "mine"
        else query.model_copy(update={"status": query.status or _VIEWS[query.view]})
    )
    with site.database.reading() as connection:
        found = queue.list_cases(connection, wanted, who.scope, query.limit + 1, query.after(PLACE))
        by_status, held = queue.count_for(connection, query, who)
        failing = sum(each.failing for each in outbox.health(connection))
    counts = {
        view: sum(by_status.get(status, 0) for status in statuses)
        for view, statuses in _VIEWS.items()
    }
    listed = page(found, query.limit, lambda case: (case.priority, case.id))
    return render(
        request,
        "queue.html",
        query=query,
        rows=_grouped(listed.items),
        cursor=listed.next,
        counts=counts | {"mine": held},
        failing=failing,
        severities=SEVERITIES[::-1],
        checks=ALL_CHECKS,
    )


@router.post("/actions")
def act_on_cases(
    request: Request, site: Site, who: Who, order: Annotated[Order, Form()]
) -> Response:
    require_csrf_token(request, order.csrf)
    who.require("triage")
    action, done, problems = _action(order), [], []
    for case_id in dict.fromkeys(order.case):
        try:
            with site.database.writing() as connection:
                done.append(act(connection, who, case_id, action, datetime.now(UTC)).id)
        except (Conflict, NotFound) as error:
            problems.append(str(error))
    told = (
        [
            f"{_DONE[action.action]} {f'case {done[0]}' if len(done) == 1 else counted(len(done), 'case')}."
        ]
        if done
        else []
    )
    if problems:
        told.append(f"{counted(len(problems), 'case')} not changed: {shortened(problems[0], 120)}.")
    notice = Notice(
        text=" ".join(told) or "No case was chosen.",
        failed=bool(problems),
        undo=_UNDO.get(action.action, ""),
        cases=done,
    )
    return go_to(order.back, notice)


def _action(order: Order) -> Action:
    name, _, detail = order.do.partition(":")
    more = {"hours" if name == "snooze" else "resolution": detail} if detail else {}
    try:
        return _ACTION.validate_python({"action": name, "note": order.note} | more)
    except ValidationError as error:
        problem = error.errors()[0]
        raise BadInput(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}") from None


def _grouped(cases: list[Case]) -> list[tuple[Case, bool]]:
    """Each case, and whether it sits under the one that leads the same drift."""
    leads = {case.id: at for at, case in enumerate(cases) if case.active and not case.led_by}
    rows = [(case, case.active and case.led_by in leads) for case in cases]
    places = {
        case.id: (leads[case.led_by or 0] if under else at, under)
        for at, (case, under) in enumerate(rows)
    }
    return sorted(rows, key=lambda row: places[row[0].id])
