"""A case's page: what moved, since when, how sure we are, and which requests to look at."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from markupsafe import Markup
from sqlalchemy import Connection

from driftseal import report
from driftseal.cases import severity
from driftseal.cases.case import Case
from driftseal.contracts.errors import BadEvidence, BadInput, Unavailable
from driftseal.findings.triage import history, queue
from driftseal.findings.triage.evidence import evidence_for, windows_around
from driftseal.findings.triage.examples import examples
from driftseal.infra.access.scope import Scope
from driftseal.infra.evidence import Archive
from driftseal.web.api.paging import Number
from driftseal.web.context import Id, Site, Who
from driftseal.web.pages.rendering import render

router = APIRouter()

_CHARTS, _MOST_CHARTS, _HISTORY, _RELATED = 6, 200, 100, 12
_STATES: dict[str, report.State] = {
    "FINDING": "drifting",
    "NO_FINDING": "clean",
    "UNKNOWN": "unmeasured",
}


@router.get("/cases/{case_id}")
def case_page(
    request: Request,
    site: Site,
    who: Who,
    case_id: Id,
    window: Annotated[Number | None, Query()] = None,
    more: bool = False,
) -> Response:
    with site.database.reading() as connection:
        case = queue.get_case(connection, case_id, who.scope)
        others = (
            queue.list_cases(connection, queue.OPEN, Scope((case.monitor,)), _RELATED + 1)
            if case.monitor
            else []
        )
        lines = history.lines(connection, case.id, _HISTORY)
        sequence = case.sequence if window is None else window
        shown = {} if sequence is None else _window(connection, site.archive, case, sequence, more)
    values: dict[str, Any] = {
        "evidence": None,
        "forgery": None,
        "timeline": None,
        "sequence": sequence,
    } | shown
    return render(
        request,
        "case.html",
        case=case,
        lines=lines,
        related=[c for c in others if c.id != case.id],
        **values,
    )


@router.get("/cases/{case_id}/requests")
def requests_part(
    request: Request, site: Site, who: Who, case_id: Id, window: Annotated[Number, Query()]
) -> Response:
    """It reads the window's rows, so the page fetches it afterwards."""
    with site.database.reading() as connection:
        evidence = evidence_for(
            connection, site.archive, queue.get_case(connection, case_id, who.scope), window
        )
    try:
        return render(request, "requests.html", found=examples(site.archive, evidence))
    except (BadEvidence, BadInput, Unavailable) as error:
        return render(request, "requests.html", found=None, problem=str(error))


def _window(
    connection: Connection, archive: Archive, case: Case, sequence: int, more: bool
) -> dict[str, Any]:
    try:
        evidence = evidence_for(connection, archive, case, sequence)
    except BadEvidence as error:
        return {"forgery": str(error)}
    features = report.features(evidence.result)
    charts = (
        _MOST_CHARTS
        if more
        else min(_CHARTS, max(2, sum(feature.state != "clean" for feature in features)))
    )
    return {
        "evidence": evidence,
        "state": report.state(evidence.result),
        "told": report.shift_in_words(evidence.result) or report.summary(evidence.result),
        "features": features[:charts],
        "hidden": max(0, len(features) - charts),
        "grades": severity.thresholds(evidence.policy),
        "timeline": _timeline(
            connection, case, sequence, evidence.floor(case.features[0]) if case.features else None
        ),
    }


def _timeline(connection: Connection, case: Case, sequence: int, threshold: float | None) -> Markup:
    points = [
        report.Point(
            row.window_start,
            row.stored if case.effect is None else row.effect,
            _STATES[row.finding_status],
            f"?window={row.sequence}",
            row.sequence == sequence,
        )
        for row in windows_around(connection, case, sequence)
    ]
    return report.timeline(
        points, "rows" if case.effect is None else "effect", threshold, [(case.since, case.until)]
    )
