"""Windows, their coverage and their results. Lists go by monitor from Z to A, newest first."""

import base64
from collections.abc import Sequence
from datetime import UTC, datetime
from operator import attrgetter
from typing import Annotated, Any, Generic, TypeVar

from fastapi import APIRouter, Path, Query
from pydantic import AwareDatetime, BaseModel, Field, TypeAdapter
from sqlalchemy import ColumnElement, FromClause, Select, select, tuple_

from driftseal.checks.result import ControlStatus, FindingStatus
from driftseal.contracts.names import WHOLE_WINDOW
from driftseal.contracts.windows import Completeness, Counts
from driftseal.findings.triage.queue import Pattern, Words
from driftseal.infra.access import Principal
from driftseal.infra.access.scope import Scope
from driftseal.infra.database.sealed import Sealed, find_sealed
from driftseal.infra.database.tables import results, verdicts, windows
from driftseal.infra.evidence.documents import Manifest, Verdict
from driftseal.web.api.paging import Number, Page, Paging, page
from driftseal.web.context import Id, Installation, Site, Who

router = APIRouter(tags=["windows"])

# Far enough from the calendar's ends that no change of zone overflows.
_EARLIEST = datetime(2, 1, 1, tzinfo=UTC)
_LATEST = datetime(9998, 1, 1, tzinfo=UTC)
Moment = Annotated[AwareDatetime, Field(ge=_EARLIEST, le=_LATEST)]
Name = Annotated[str, Path(pattern=r"^[A-Za-z0-9][A-Za-z0-9._:/-]*$", max_length=128)]
Document = TypeVar("Document")


class Place(BaseModel):
    monitor: str
    sequence: int
    window_start: datetime
    window_end: datetime
    revision: int


class WindowRow(Place):
    digest: str
    completeness: Completeness
    stored: int
    control_status: ControlStatus | None = Field(description="Null until the verdict has come.")
    finding_status: FindingStatus | None


class CoverageRow(Counts, Place):
    completeness: Completeness
    lost_at_least: int
    lost_at_most: int | None = Field(description="Null where nothing bounds the loss.")
    control_status: ControlStatus | None = Field(
        description="Of the coverage check, once the verdict has come."
    )
    reason: str | None


class ResultRow(Place):
    segment: str
    check: str
    control_status: ControlStatus
    finding_status: FindingStatus
    effect: float | None
    features: list[str]
    reason: str | None


class Verified(BaseModel, Generic[Document]):
    document: Document
    digest: str
    signed: str = Field(description="The DSSE envelope, byte for byte, in base64.")


class SpanQuery(Paging):
    monitor: Pattern = ""
    since: Moment | None = Field(default=None, description="Windows that start at or after it.")
    until: Moment | None = Field(default=None, description="Windows that start before it.")


class WindowQuery(SpanQuery):
    completeness: list[Completeness] = []
    finding_status: list[FindingStatus] = []


class CoverageQuery(SpanQuery):
    completeness: list[Completeness] = []
    control_status: list[ControlStatus] = []


class ResultQuery(SpanQuery):
    segment: list[Words] = []
    check: list[Words] = []
    control_status: list[ControlStatus] = []
    finding_status: list[FindingStatus] = []


# For each table, the columns that its list is sorted by, and the type of a cursor over them.
_SORT_KEYS: dict[FromClause, tuple[tuple[str, ...], TypeAdapter[Any]]] = {
    windows: (("monitor", "sequence"), TypeAdapter(tuple[Words, Number])),
    results: (
        ("monitor", "sequence", "segment", "check"),
        TypeAdapter(tuple[Words, Number, Words, Words]),
    ),
}
Row = TypeVar("Row", bound=BaseModel)


@router.get("/windows")
def list_windows(site: Site, who: Who, query: Annotated[WindowQuery, Query()]) -> Page[WindowRow]:
    """Each revision of each window."""
    own = windows.c[(*Place.model_fields, "digest", "completeness", "stored")]
    statuses = verdicts.c["control_status", "finding_status"]
    rows = select(*own, *statuses).outerjoin(verdicts, _same_window(verdicts))
    return _list(site, who, WindowRow, windows, rows, query)


@router.get("/coverage")
def list_coverage(
    site: Site, who: Who, query: Annotated[CoverageQuery, Query()]
) -> Page[CoverageRow]:
    """What became of each window's envelopes, and whether enough were stored."""
    loss = ("completeness", "lost_at_least", "lost_at_most")
    own = windows.c[(*Place.model_fields, *Counts.model_fields, *loss)]
    its_result = (
        _same_window(results)
        & (results.c.segment == WHOLE_WINDOW)
        & (results.c.check_name == "coverage")
    )
    judgement = [
        select(column).where(its_result).scalar_subquery().label(column.name)
        for column in results.c["control_status", "reason"]
    ]
    rows = select(*own, *judgement)
    if _leaves_out("PASS", query.control_status):
        rows = rows.join(verdicts, _same_window(verdicts)).where(
            verdicts.c.control_status != "PASS"
        )
    return _list(site, who, CoverageRow, windows, rows, query)


@router.get("/results")
def list_results(site: Site, who: Who, query: Annotated[ResultQuery, Query()]) -> Page[ResultRow]:
    """One row for each check on each segment of each window."""
    rows = select(results, results.c.check_name.label("check"))
    if _leaves_out("PASS", query.control_status):
        rows = rows.where(results.c.verdict_control_status != "PASS")
    if _leaves_out("NO_FINDING", query.finding_status):
        rows = rows.where(results.c.verdict_finding_status != "NO_FINDING")
    return _list(site, who, ResultRow, results, rows, query)


@router.get("/windows/{monitor:path}/{sequence}")
def get_manifest(site: Site, who: Who, monitor: Name, sequence: Id) -> Verified[Manifest]:
    """A window's manifest, with the bytes that were signed."""
    return _verified(site, who, Manifest, monitor, sequence)


@router.get("/results/{monitor:path}/{sequence}")
def get_verdict(site: Site, who: Who, monitor: Name, sequence: Id) -> Verified[Verdict]:
    """Every result of a window in full, with the bytes that were signed."""
    return _verified(site, who, Verdict, monitor, sequence)


def _leaves_out(usual: str, wanted: Sequence[str]) -> bool:
    """If so, a verdict with the usual status need not be unpacked: all its results have it."""
    return bool(wanted) and usual not in wanted


def _same_window(other: FromClause) -> ColumnElement[bool]:
    return (other.c.monitor == windows.c.monitor) & (other.c.sequence == windows.c.sequence)


def _list(
    site: Installation,
    who: Principal,
    model: type[Row],
    table: FromClause,
    rows: Select[Any],
    query: SpanQuery,
) -> Page[Row]:
    """One page of `rows`, which select from `table`."""
    key_names, cursor_type = _SORT_KEYS[table]
    key_columns = [rows.selected_columns[name] for name in key_names]
    rows = _filtered(rows, table, query).where(who.scope.clause(table.c.monitor))
    after = query.after(cursor_type)
    if after:
        is_reached = tuple_(*key_columns[:2]) <= after[:2]  # the part that an index can find
        rows = rows.where(is_reached, tuple_(*key_columns) < after)
    descending = [column.desc() for column in key_columns]
    rows = rows.order_by(*descending).limit(query.limit + 1)
    with site.database.reading() as connection:
        items = [model.model_validate(dict(row)) for row in connection.execute(rows).mappings()]
    return page(items, query.limit, attrgetter(*key_names))


def _filtered(rows: Select[Any], table: FromClause, query: SpanQuery) -> Select[Any]:
    rows = rows.where(Scope.matching(query.monitor).clause(table.c.monitor))
    for name, values in query:
        if isinstance(values, list) and values:  # each list filters the column of its name
            rows = rows.where(rows.selected_columns[name].in_(values))
    if query.since:
        rows = rows.where(table.c.window_start >= query.since)
    if query.until:
        rows = rows.where(table.c.window_start < query.until)
    return rows


def _verified(
    site: Installation, who: Principal, kind: type[Sealed], monitor: str, sequence: int
) -> Verified[Sealed]:
    who.require("read", monitor)
    with site.database.reading() as connection:
        row = find_sealed(connection, kind, monitor, sequence)
    signed = row.read(site.archive, kind)  # a slow store must not use up the connections
    return Verified(
        document=signed.document,
        digest=signed.digest,
        signed=base64.b64encode(signed.data).decode(),
    )
