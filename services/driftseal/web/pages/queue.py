"""The queue, and the form that acts on cases."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import BaseModel, Field, TypeAdapter, ValidationError, model_validator

from driftseal.cases.case import ALL_CHECKS, SEVERITIES, Status
from driftseal.contracts.errors import BadInput, Conflict, NotFound
from driftseal.contracts.spelling import counted, shortened
from driftseal.findings.routing import outbox
from driftseal.findings.triage import queue
from driftseal.findings.triage.actions import Action, act_on_incident
from driftseal.web.api.cases import CASE_CURSOR, CaseQuery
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
_PAST_TENSE = {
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


class ActionForm(BaseModel):
    csrf: str = ""
    do: str  # an action, and after a colon its hours or resolution
    case: list[Number] = Field(default=[], max_length=200)
    note: str = ""
    back: str = "/"  # the page to return to


@router.get("/")
def queue_page(
    request: Request, site: Site, who: Who, query: Annotated[QueueQuery, Query()]
) -> Response:
    if query.view == "mine":
        wanted = query.model_copy(update={"status": _VIEWS["mine"], "assignee": who.name})
    else:
        wanted = query.model_copy(update={"status": query.status or _VIEWS[query.view]})
    after = query.after(CASE_CURSOR)
    with site.database.reading() as connection:
        found = queue.list_cases(
            connection, wanted, who.scope, query.limit + 1, after, as_incidents=True
        )
        followers = queue.followers(connection, found, who.scope)
        by_status, own_claims = queue.count_for(connection, query, who)
        failing = [each for each in outbox.health(connection) if each.failing]

    counts = {}
    for view, statuses in _VIEWS.items():
        counts[view] = sum(by_status.get(status, 0) for status in statuses)
    counts["mine"] = own_claims
    listed = page(found, query.limit, queue.sort_key)
    return render(
        request,
        "queue.html",
        query=query,
        rows=listed.items,
        followers=followers,
        cursor=listed.next,
        counts=counts,
        failing=len(failing),
        severities=SEVERITIES[::-1],
        checks=ALL_CHECKS,
    )


@router.post("/actions")
def act_on_cases(
    request: Request, site: Site, who: Who, form: Annotated[ActionForm, Form()]
) -> Response:
    """Each case has its own transaction, so one that refuses stops no other."""
    require_csrf_token(request, form.csrf)
    who.require("triage")
    action = _action(form)
    done = []
    problems = []
    for case_id in dict.fromkeys(form.case):
        try:
            with site.database.writing() as connection:
                act_on_incident(connection, who, case_id, action, datetime.now(UTC))
        except (Conflict, NotFound) as error:
            problems.append(str(error))
        else:
            done.append(case_id)
    return go_to(form.back, _notice(action, done, problems))


def _notice(action: Action, done: list[int], problems: list[str]) -> Notice:
    sentences = []
    if done:
        which = f"case {done[0]}" if len(done) == 1 else counted(len(done), "case")
        sentences.append(f"{_PAST_TENSE[action.action]} {which}.")
    if problems:
        cause = shortened(problems[0], 120)
        sentences.append(f"{counted(len(problems), 'case')} not changed: {cause}.")
    return Notice(
        text=" ".join(sentences) or "No case was chosen.",
        failed=bool(problems),
        undo=_UNDO.get(action.action, ""),
        cases=done,
    )


def _action(form: ActionForm) -> Action:
    name, _, detail = form.do.partition(":")
    fields = {"action": name, "note": form.note}
    if detail:
        key = "hours" if name == "snooze" else "resolution"
        fields[key] = detail
    try:
        return _ACTION.validate_python(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        field = ".".join(map(str, problem["loc"]))
        raise BadInput(f"{field}: {problem['msg']}") from None
