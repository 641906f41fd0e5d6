"""The queue, and the stamp by which an open page learns that it has changed."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import Field, model_validator
from sqlalchemy import Connection

from driftseal.cases.case import ALL_CHECKS, SEVERITIES, Status
from driftseal.contracts.canonical import sha256
from driftseal.findings.routing import outbox
from driftseal.findings.triage import history, presses, queue
from driftseal.infra.access import Principal
from driftseal.web.api.cases import CASE_CURSOR, CaseQuery
from driftseal.web.api.paging import Number, page
from driftseal.web.context import Site, Who
from driftseal.web.pages.rendering import go_to, link, render

router = APIRouter()

_MOST_AHEAD = 5
_VIEWS: dict[str, list[Status]] = {
    "open": ["new", "claimed"],
    "mine": ["claimed"],
    "snoozed": ["snoozed"],
    "resolved": ["resolved"],
    "all": ["new", "claimed", "snoozed", "resolved"],
}


class QueueQuery(CaseQuery):
    view: Literal["open", "mine", "snoozed", "resolved", "all"] = "open"
    limit: int = Field(default=50, ge=1, le=200)
    begun: Number | None = None  # the newest line of history when the first page was drawn

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: dict[str, object]) -> dict[str, object]:
        """A menu that is left on "any" sends an empty value."""
        return {name: value for name, value in given.items() if value != [""]}

    def wanted_by(self, who: Principal) -> queue.CaseFilter:
        """The view fills in what the address leaves open."""
        own = who.name if self.view == "mine" else ""
        filled = {"status": self.status or _VIEWS[self.view], "assignee": self.assignee or own}
        return self.model_copy(update=filled)


@router.get("/")
def queue_page(
    request: Request, site: Site, who: Who, query: Annotated[QueueQuery, Query()]
) -> Response:
    with site.database.reading() as connection:
        begun = history.newest_id(connection) if query.begun is None else query.begun
        listing = _listing(connection, who, query)
        failing = [each for each in outbox.health(connection) if each.failing]
    if query.cursor and not listing["rows"]:
        return go_to(link(request))
    return render(
        request,
        "queue.html",
        query=query,
        view=_view_of(query.wanted_by(who), who),
        begun=begun,
        failing=len(failing),
        severities=SEVERITIES[::-1],
        checks=ALL_CHECKS,
        **listing,
    )


@router.get("/queue-stamp")
def queue_stamp(site: Site, who: Who, query: Annotated[QueueQuery, Query()]) -> Response:
    with site.database.reading() as connection:
        return PlainTextResponse(_listing(connection, who, query)["queue_stamp"])


def _listing(connection: Connection, who: Principal, query: QueueQuery) -> dict[str, Any]:
    wanted = query.wanted_by(who)
    after = query.after(CASE_CURSOR)
    queue.prepare_for_incidents(connection)
    counts = _counts(connection, who, query)
    found = []
    if counts["all"]:  # or a search without a match would read every case twice
        found = queue.list_cases(
            connection, wanted, who.scope, query.limit + 1, after, as_incidents=True
        )
    listed = page(found, query.limit, queue.sort_key)
    followers = queue.followers(connection, listed.items, who.scope)
    ahead = []
    if after and query.begun is not None:
        ahead = queue.moved_ahead(connection, wanted, who.scope, after, query.begun, _MOST_AHEAD)
    stamps = [presses.stamp(case, followers[case.id]) for case in listed.items]
    shown = stamps, counts[query.view], [case.id for case in ahead]
    return {
        "rows": listed.items,
        "followers": followers,
        "cursor": listed.next,
        "ahead": ahead,
        "counts": counts,
        "queue_stamp": sha256(repr(shown).encode())[:12],
    }


def _counts(connection: Connection, who: Principal, query: QueueQuery) -> dict[str, int]:
    in_any_status = query.model_copy(update={"status": []})
    by_status, own_claims = queue.count_for(connection, in_any_status, who)
    counts = {}
    for view, statuses in _VIEWS.items():
        counts[view] = sum(by_status.get(status, 0) for status in statuses)
    return counts | {"mine": own_claims}


def _view_of(wanted: queue.CaseFilter, who: Principal) -> str | None:
    """The tab that shows these cases, if one does."""
    for view, statuses in _VIEWS.items():
        if set(statuses) == set(wanted.status) and (view != "mine" or wanted.assignee == who.name):
            return view
    return None
