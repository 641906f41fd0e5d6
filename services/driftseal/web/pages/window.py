"""One window of a monitor, with what each check made of it. The fleet's cells lead here."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel

from driftseal import report
from driftseal.checks.result import Result
from driftseal.contracts.errors import NotFound
from driftseal.contracts.names import WHOLE_WINDOW
from driftseal.findings.triage import queue, windows
from driftseal.findings.triage.queue import Words
from driftseal.infra.access.scope import Scope
from driftseal.infra.database.sealed import read_sealed
from driftseal.infra.evidence.documents import Verdict
from driftseal.report.words import STATES
from driftseal.web.api.paging import Number
from driftseal.web.context import Moment, Site, Who
from driftseal.web.pages.rendering import render

router = APIRouter()

_FEWEST_CHARTS = 3
_MOST_CHARTS = 6


class WindowPageQuery(BaseModel):
    """A window by its sequence, or else the worst in a span of time."""

    window: Number | None = None
    since: Moment | None = None
    until: Moment | None = None
    feature: Words = ""  # to show, whatever its state


@router.get("/windows/{monitor:path}")
def window_page(
    request: Request, site: Site, who: Who, monitor: str, query: Annotated[WindowPageQuery, Query()]
) -> Response:
    if not (monitor.isprintable() and who.may("read", monitor)):
        raise NotFound("there is no such monitor")
    with site.database.reading() as connection:
        sequence = query.window
        if sequence is None:
            sequence = windows.worst_between(connection, monitor, query.since, query.until)
        verdict = None
        since = query.since
        until = query.until
        if sequence is not None:
            signed = read_sealed(connection, site.archive, Verdict, monitor, sequence)
            verdict = signed.document
            since = verdict.window.start
            until = verdict.window.end
        earlier = windows.before(connection, monitor, since) if since else None
        later = windows.from_on(connection, monitor, until) if until else None
        cases = queue.list_cases(connection, queue.CaseFilter(), Scope((monitor,)))
    results = verdict.results if verdict else []
    return render(
        request,
        "monitor_window.html",
        monitor=monitor,
        verdict=verdict,
        since=since,
        until=until,
        earlier=earlier,
        later=later,
        results=sorted(results, key=lambda result: -STATES.index(report.state(result))),
        features=_features(results, query.feature),
        cases={(case.segment, case.check): case for case in cases if case.monitor == monitor},
    )


def _features(results: Sequence[Result], wanted: str) -> list[tuple[Result, report.FeatureReport]]:
    """Of all rows: the one that is wanted, and then the worst."""
    whole = [result for result in results if result.segment == WHOLE_WINDOW]
    charted = [(result, each) for result in whole for each in report.features(result) if each.chart]
    charted.sort(key=lambda pair: (pair[1].name != wanted, pair[1].rank))
    notable = sum(each.state != "clean" or each.name == wanted for _, each in charted)
    return charted[: min(_MOST_CHARTS, max(_FEWEST_CHARTS, notable))]
