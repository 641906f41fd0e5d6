"""The forms that act on cases. What cannot be done loses none of what was typed."""

from datetime import UTC, datetime
from http import HTTPStatus
from typing import Annotated
from uuid import uuid4

from fastapi import APIRouter, Form, Request, Response
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from sqlalchemy import Connection

from driftseal.cases.case import Case
from driftseal.cases.events import Line
from driftseal.contracts.canonical import sha256
from driftseal.contracts.errors import BadInput, Conflict, Forbidden, NotFound
from driftseal.contracts.spelling import counted, shortened
from driftseal.findings.triage import history, presses, queue
from driftseal.findings.triage.actions import LONGEST_NOTE, Action
from driftseal.infra.access import Principal
from driftseal.web.api.paging import Number
from driftseal.web.context import Installation, Site, Who
from driftseal.web.guard import require_csrf_token
from driftseal.web.pages.rendering import Notice, go_to, local, render

router = APIRouter()

_ACTION: TypeAdapter[Action] = TypeAdapter(Action)
_MOST_CASES = 200
_LINES_OF_A_CHANGE = 3
_PAST_TENSE = {
    "claim": "Claimed",
    "release": "Released",
    "snooze": "Snoozed",
    "resolve": "Resolved",
    "reopen": "Reopened",
    "comment": "Commented on",
}


class PageForm(BaseModel):
    csrf: str = ""
    back: str = "/"  # the page to return to


class UndoForm(PageForm):
    press: str = Field(default="", pattern=r"^[0-9a-f]{0,64}$")


class ActionForm(PageForm):
    do: str  # an action, and after a colon its hours or resolution
    case: list[Number] = Field(default=[], max_length=_MOST_CASES)
    seen: list[str] = Field(default=[], max_length=_MOST_CASES)  # each is "CASE:STAMP"
    drawing: str = Field(default_factory=lambda: uuid4().hex)  # new each time a page is drawn
    note: str = ""

    @property
    def verb(self) -> str:
        return self.do.partition(":")[0]

    @property
    def detail(self) -> str:
        return self.do.partition(":")[2]

    @property
    def in_words(self) -> str:
        if self.verb == "resolve":
            return f"Resolve as {self.detail.replace('_', ' ')}"
        return f"Snooze for {self.detail} h" if self.verb == "snooze" else self.verb.capitalize()

    @property
    def own_note(self) -> str:
        """A form sends the note of its Resolve menu with every other button too."""
        return self.note.replace("\r\n", "\n") if self.verb in ("resolve", "comment") else ""

    @property
    def press_id(self) -> str:
        return sha256(ascii((self.drawing, self.do, self.own_note)).encode())[:32]

    def stamp_of(self, case_id: int) -> str | None:
        prefix = f"{case_id}:"
        stamps = (each.removeprefix(prefix) for each in self.seen if each.startswith(prefix))
        return next(stamps, None)


@router.post("/actions")
def act_on_cases(
    request: Request, site: Site, who: Who, form: Annotated[ActionForm, Form()]
) -> Response:
    """Each incident has its own transaction, so one that refuses stops no other."""
    who.require("triage")
    try:
        require_csrf_token(request, form.csrf)
        press = presses.Press(form.press_id, who, _action(form), datetime.now(UTC))
    except (Forbidden, BadInput) as error:
        if not (form.own_note or form.verb == "comment"):
            raise
        is_forbidden = isinstance(error, Forbidden)
        status = HTTPStatus.FORBIDDEN if is_forbidden else HTTPStatus.UNPROCESSABLE_ENTITY
        return _held(request, site, who, form, dict.fromkeys(form.case, error), status)

    done = []
    problems: dict[int, Exception] = {}
    for case_id in dict.fromkeys(form.case):
        try:
            with site.database.writing() as connection:
                presses.act_on_incident(connection, press, case_id, form.stamp_of(case_id))
        except (Conflict, NotFound) as error:
            problems[case_id] = error
        else:
            done.append(case_id)

    is_outdated = any(isinstance(error, presses.Outdated) for error in problems.values())
    if is_outdated or (problems and form.own_note):
        notice = _notice(form, done, []) if done else None
        return _held(request, site, who, form, problems, HTTPStatus.CONFLICT, notice)
    return go_to(form.back, _notice(form, done, list(problems.values())))


@router.post("/actions/undo")
def undo(request: Request, site: Site, who: Who, form: Annotated[UndoForm, Form()]) -> Response:
    require_csrf_token(request, form.csrf)
    who.require("triage")
    with site.database.reading() as connection:
        steps = history.steps_of(connection, form.press, who.name)
    problems: list[Exception] = []
    for step in steps:
        try:
            with site.database.writing() as connection:
                presses.undo(connection, who, step, datetime.now(UTC))
        except (Conflict, NotFound) as error:
            problems.append(error)
    undone = len(steps) - len(problems)
    text = f"Put back {counted(undone, 'case')}." if undone else "Nothing was undone."
    return go_to(form.back, Notice(text=text + _not_changed(problems), failed=bool(problems)))


def _held(
    request: Request,
    site: Installation,
    who: Principal,
    form: ActionForm,
    problems: dict[int, Exception],
    status: int,
    notice: Notice | None = None,
) -> Response:
    """Why the action was not taken, the cases as they are now, and the form to send again."""
    with site.database.reading() as connection:
        cases = queue.get_cases(connection, list(problems), who.scope)
        followers = queue.followers(connection, cases, who.scope)
        lines = {case.id: _news(connection, [case, *followers[case.id]]) for case in cases}
    return render(
        request,
        "held.html",
        status,
        here=local(form.back),
        notice=notice,
        form=form,
        causes=list(dict.fromkeys(map(str, problems.values()))),
        cases=cases,
        followers=followers,
        lines=lines,
    )


def _news(connection: Connection, incident: list[Case]) -> list[Line]:
    """One press writes the same line in each case of an incident, and is told once."""
    lines = history.newest_of(connection, incident, _LINES_OF_A_CHANGE * len(incident))
    distinct = {(line.at, line.action, line.actor, line.note): line for line in lines}
    return list(distinct.values())[:_LINES_OF_A_CHANGE]


def _notice(form: ActionForm, done: list[int], problems: list[Exception]) -> Notice:
    text = ""
    if done:
        which = f"case {done[0]}" if len(done) == 1 else counted(len(done), "case")
        text = f"{_PAST_TENSE[form.verb]} {which}."
    return Notice(
        text=(text + _not_changed(problems)).strip() or "No case was chosen.",
        failed=bool(problems),
        undo=form.press_id if done and form.verb != "comment" else "",
        saved_note=bool(done and form.own_note),
    )


def _not_changed(problems: list[Exception]) -> str:
    """To follow another sentence."""
    if not problems:
        return ""
    return f" {counted(len(problems), 'case')} not changed: {shortened(str(problems[0]), 120)}."


def _action(form: ActionForm) -> Action:
    note = form.own_note.strip()
    if len(note) > LONGEST_NOTE:
        raise BadInput(f"a note can have {LONGEST_NOTE:,} characters, and this has {len(note):,}")
    if form.verb == "comment" and not note:
        raise BadInput("a comment needs some text")
    fields = {"action": form.verb, "note": note}
    if form.detail:
        fields["hours" if form.verb == "snooze" else "resolution"] = form.detail
    try:
        return _ACTION.validate_python(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        field = ".".join(map(str, problem["loc"]))
        raise BadInput(f"{field}: {problem['msg']}") from None
