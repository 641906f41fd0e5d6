"""A case's page: what moved, since when, how sure we are, and which requests to look at."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from sqlalchemy import Connection

from driftseal import report
from driftseal.cases import severity
from driftseal.cases.case import Case
from driftseal.checks.result import Result
from driftseal.contracts.errors import BadEvidence, BadInput, NotFound, Unavailable
from driftseal.contracts.names import BREAKS, WHOLE_WINDOW
from driftseal.findings.trends.slice_syntax import LONGEST_SLICE, as_typed
from driftseal.findings.triage import history, queue, windows
from driftseal.findings.triage.evidence import (
    Evidence,
    beyond,
    evidence_for,
    first_window,
    windows_around,
)
from driftseal.findings.triage.examples import cause_as_csv, examples
from driftseal.findings.triage.revisions import revision_marks
from driftseal.infra.access import Principal
from driftseal.infra.access.scope import Scope
from driftseal.infra.evidence import Archive
from driftseal.report.features import headline
from driftseal.report.policy_words import grades_in_words
from driftseal.report.traffic import traffic_reports
from driftseal.report.window_features import charted_features
from driftseal.web.api.paging import Number
from driftseal.web.context import Id, Installation, Site, Who
from driftseal.web.pages.rendering import render

router = APIRouter()

_FEWEST_CHARTS = 2
_MOST_CHARTS = 6
_MOST_CHARTS_ON_REQUEST = 200
_HISTORY_LINES = 100
_RELATED_CASES = 12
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
    cause: Annotated[Number, Query()] = 0,
    before: Annotated[Number | None, Query()] = None,
) -> Response:
    """`window` is the sequence to show in place of the case's own. `more` shows every chart.

    `cause` is the place of the one whose requests are listed. History is shown `before` that line.
    """
    with site.database.reading() as connection:
        case = queue.get_case(connection, case_id, who.scope)
        sequence = window
        if window is None and case.sequence is not None:
            sequence = windows.newest_revision(connection, case.monitor, case.sequence)
        lines = history.lines(connection, case.id, _HISTORY_LINES + 1, before)
        values: dict[str, Any] = {
            "case": case,
            "sequence": sequence,
            "headline": case.summary,
            "followers": queue.followers(connection, [case], who.scope)[case.id],
            "lines": lines[:_HISTORY_LINES],
            "has_older_lines": len(lines) > _HISTORY_LINES,
            "before": before,
            "related": _related(connection, case),
            "settings": site.settings,
            "shown_cause": cause,
            "evidence": None,
            "verification_error": None,
            "absence": None,
        }
        if sequence is not None:
            values |= _window_values(connection, site.archive, case, sequence, more)
    return render(request, "case.html", **values)


@router.get("/cases/{case_id}/requests")
def requests_part(
    request: Request,
    site: Site,
    who: Who,
    case_id: Id,
    window: Annotated[Number, Query()],
    cause: Annotated[Number, Query()] = 0,
) -> Response:
    """Reading the window's rows is slow, so the page's script fetches this part afterwards."""
    evidence = _evidence(site, who, case_id, window)
    causes = evidence.result.causes
    try:
        found = examples(site.archive, evidence, causes[cause] if cause < len(causes) else None)
    except (BadEvidence, BadInput, Unavailable) as error:
        return render(request, "requests.html", found=None, problem=str(error))
    return render(request, "requests.html", found=found, settings=site.settings)


@router.get("/cases/{case_id}/rows.csv")
def rows_file(
    site: Site,
    who: Who,
    case_id: Id,
    window: Annotated[Number, Query()],
    cause: Annotated[Number, Query()] = 0,
) -> Response:
    evidence = _evidence(site, who, case_id, window)
    if cause >= len(evidence.result.causes):
        raise NotFound(f"window {window} has no such cause for this case")
    content = cause_as_csv(site.archive, evidence, evidence.result.causes[cause])
    name = f"case-{case_id}-window-{window}-cause-{cause + 1}.csv"
    headers = {"content-disposition": f'attachment; filename="{name}"'}
    return Response(content, media_type="text/csv", headers=headers)


def _evidence(site: Installation, who: Principal, case_id: int, sequence: int) -> Evidence:
    with site.database.reading() as connection:
        case = queue.get_case(connection, case_id, who.scope)
        return evidence_for(connection, site.archive, case, sequence)


def _related(connection: Connection, case: Case) -> list[Case]:
    """The other open cases of its monitor."""
    if not case.monitor:
        return []
    found = queue.list_cases(connection, queue.OPEN, Scope((case.monitor,)), _RELATED_CASES + 1)
    return [other for other in found if other.id != case.id]


def _window_values(
    connection: Connection, archive: Archive, case: Case, sequence: int, more: bool
) -> dict[str, Any]:
    try:
        evidence = evidence_for(connection, archive, case, sequence)
    except BadEvidence as error:
        return {"verification_error": str(error)}
    except Unavailable as error:
        return {"absence": f"its evidence cannot be read now: {error}"}
    except NotFound:
        if sequence > (case.sequence or 0) or windows.exists(connection, case.monitor, sequence):
            raise
        return {"absence": f"window {sequence} is gone, as after retention has deleted it"}
    features = charted_features(evidence.result, evidence.verdict.document.results)
    if more:
        shown = features[:_MOST_CHARTS_ON_REQUEST]
    else:
        notable = [feature for feature in features if feature.state != "clean"]
        wanted = max(_FEWEST_CHARTS, len(notable))
        shown = features[: min(wanted, _MOST_CHARTS)]
    threshold = evidence.floor(case.features[0]) if case.features else None
    return {
        "evidence": evidence,
        "headline": case.summary if sequence == case.sequence else _headline(evidence),
        "newest_revision": windows.newest_revision(connection, case.monitor, sequence),
        "first_window": first_window(connection, case),
        "state": report.state(evidence.result),
        "explanation": _explanation(evidence.result),
        "is_of_earlier_run": evidence.verdict.document.window.end <= case.since,
        "features": shown,
        "slices": _slices(evidence),
        "hidden": len(features) - len(shown),
        "grades": grades_in_words(evidence.policy) if evidence.policy else "",
        "why_so_graded": _why_so_graded(case, evidence),
        "traffic_reports": traffic_reports(evidence.result),
        **_timeline_values(connection, archive, case, sequence, threshold),
    }


def _slices(evidence: Evidence) -> dict[str, str]:
    """By feature, the slice of its first cause, as the monitor's page takes it."""
    policy = evidence.policy
    if policy is None or policy.behaviour:  # that page cannot count an LLM's tools in a slice
        return {}
    segment = evidence.result.segment
    slices: dict[str, str] = {}
    for cause in evidence.result.causes:
        text = as_typed(cause.slice, policy)
        if text and segment not in (WHOLE_WINDOW, text):
            text = f"{segment} and {text}"
        slices.setdefault(cause.feature, text if len(text) <= LONGEST_SLICE else "")
    return slices


def _why_so_graded(case: Case, evidence: Evidence) -> str:
    """Empty where its effect alone would give that severity."""
    policy = evidence.policy
    if case.effect is None or case.condition == "unmeasured" or not (policy and policy.breaks):
        return ""
    if severity.of_drift(policy, case.effect) == case.severity:
        return ""
    if case.check == BREAKS:
        return "A break is at least medium, and is graded by its impact where that is known."
    if evidence.result.movement().inputs == "moved":
        return "Drift of the inputs alone is low. If the outputs move too, its impact grades it."
    return ""


def _explanation(result: Result) -> str:
    """Empty for a break, of which the headline has said as much."""
    is_told = result.check == BREAKS and result.finding_features
    return report.shift_in_words(result) or ("" if is_told else report.summary(result))


def _headline(evidence: Evidence) -> str:
    result = evidence.result
    return headline(result) if result.finding_features else report.summary(result)


def _timeline_values(
    connection: Connection, archive: Archive, case: Case, sequence: int, threshold: float | None
) -> dict[str, Any]:
    """A bar for each window: its effect, or its rows if the case has no effect to show."""
    has_effect = case.effect is not None
    points = []
    rows = windows_around(connection, case, sequence)
    sequences = [row.sequence for row in rows]
    marks = revision_marks(connection, archive, case.monitor, sequences, sequence)
    for row, mark in zip(rows, marks, strict=True):
        height = row.effect if has_effect else row.stored
        state = _STATES[row.finding_status]
        link = f"?window={row.sequence}"
        is_shown = row.sequence == sequence
        points.append(report.Point(row.window_start, height, state, link, is_shown, mark=mark))
    unit = "effect" if has_effect else "rows"
    earlier, later = beyond(connection, case, sequences or [sequence])
    return {
        "timeline": report.timeline(points, unit, threshold, [(case.since, case.until)]),
        "earlier": earlier,
        "later": later,
    }
