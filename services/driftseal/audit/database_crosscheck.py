"""The database as a second copy of what was signed, and as the record of what cases rest on."""

from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Row, Table, func, select, union

from driftseal.audit.chain_span import ChainSpan
from driftseal.audit.report import AuditReport
from driftseal.cases.tracks import Track
from driftseal.checks.result import control_status, finding_status
from driftseal.contracts.errors import BadEvidence
from driftseal.infra.database.tables import cases, monitors, results, verdicts, windows
from driftseal.infra.evidence import Signed, Trust, verify
from driftseal.infra.evidence.documents import Manifest, Verdict

TimeSpan = tuple[datetime, datetime]

_ROWS_AT_ONCE = 100


def monitors_in_database(connection: Connection) -> set[str]:
    """Those with a policy, a window or a verdict."""
    with_policy = select(monitors.c.name).where(monitors.c.policy.is_not(None))
    query = union(with_policy, select(windows.c.monitor), select(verdicts.c.monitor))
    return set(connection.scalars(query))


def crosschecked_span(
    connection: Connection, monitor: str, trust: Trust, report: AuditReport
) -> ChainSpan:
    """A monitor's whole chain, with the database's digests.

    A row that disagrees with the signed bytes beside it is added to the report.
    """

    def digests(table: Table, kind: type[Manifest | Verdict]) -> dict[int, str]:
        query = select(table).filter_by(monitor=monitor).execution_options(yield_per=_ROWS_AT_ONCE)
        found = {}
        for row in connection.execute(query):
            found[row.sequence] = row.digest
            with report.catching(monitor, f"row {row.sequence} of the database's {table.name}"):
                _require_agreement(row, verify(row.signed, trust, kind))
        return found

    return ChainSpan(
        monitor,
        crosscheck="the database",
        policy=connection.scalar(select(monitors.c.policy).filter_by(name=monitor)),
        manifests=digests(windows, Manifest),
        verdicts=digests(verdicts, Verdict),
        expects_all=True,
    )


def _require_agreement(row: Row[Any], signed: Signed[Manifest | Verdict]) -> None:
    document = signed.document
    expected: dict[str, Any] = {
        "monitor": document.window.monitor,
        "sequence": document.sequence,
        "digest": signed.digest,
        "window_start": document.window.start,
        "window_end": document.window.end,
        "revision": document.window.revision,
    }
    if isinstance(document, Manifest):
        expected |= document.counts.model_dump()
        expected["completeness"] = document.attestation.completeness
    else:
        expected["finding_status"] = finding_status(document.results)
        expected["control_status"] = control_status(document.results)
    differing = [column for column, value in expected.items() if getattr(row, column) != value]
    if differing:
        raise BadEvidence(f"it differs from what was signed in {', '.join(differing)}")


def times_that_cases_need(connection: Connection, monitor: str) -> list[TimeSpan]:
    """The event times that a monitor's unresolved cases rest on, or that may yet open a case."""
    is_unresolved = (cases.c.monitor == monitor) & (cases.c.status != "resolved")
    latest_runs = select(cases.c.since, cases.c.until).where(is_unresolved)
    # A case records only its latest run. The earlier ones are among its results.
    all_findings = select(results.c.window_start, results.c.window_end).where(
        is_unresolved,
        results.c.monitor == cases.c.monitor,
        results.c.segment == cases.c.segment,
        results.c.check_name == cases.c.check_name,
        results.c.finding_status == "FINDING",
    )
    rows = connection.execute(union(latest_runs, all_findings))
    spans = [(since, until) for since, until in rows]

    tracks = connection.scalar(select(monitors.c.tracks).filter_by(name=monitor)) or []
    for track in map(Track.model_validate, tracks):
        spans += [(start, start + timedelta.resolution) for start in track.suspects]
    return spans


def sequences_covering(
    connection: Connection, monitor: str, since: datetime, until: datetime
) -> range:
    """The unbroken part of a chain that holds every revision of the windows between two times."""
    query = select(func.min(windows.c.sequence), func.max(windows.c.sequence)).where(
        windows.c.monitor == monitor, windows.c.window_start < until, windows.c.window_end > since
    )
    first, last = connection.execute(query).one()
    return range(0) if first is None else range(first, last + 1)
