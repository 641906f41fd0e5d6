"""The database as a second copy of what was signed, and as the list of what open cases still need."""

from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Row, Table, func, select, union

from driftseal.audit import AuditReport, ChainSpan
from driftseal.cases.tracks import Track
from driftseal.checks.result import control_status, finding_status
from driftseal.contracts.errors import BadEvidence
from driftseal.infra.database.tables import cases, monitors, results, verdicts, windows
from driftseal.infra.evidence import Signed, Trust, verify
from driftseal.infra.evidence.documents import Manifest, Verdict


def witnessed_monitors(connection: Connection) -> set[str]:
    with_policy = select(monitors.c.name).where(monitors.c.policy.is_not(None))
    return set(
        connection.scalars(
            union(with_policy, select(windows.c.monitor), select(verdicts.c.monitor))
        )
    )


def witness(connection: Connection, monitor: str, trust: Trust, report: AuditReport) -> ChainSpan:
    """A monitor's digests. Each row must agree with the signed bytes beside it."""

    def digests(table: Table, kind: type[Manifest | Verdict]) -> dict[int, str]:
        found = {}
        for row in connection.execute(
            select(table).filter_by(monitor=monitor).execution_options(yield_per=100)
        ):
            found[row.sequence] = row.digest
            with report.noting(monitor, f"row {row.sequence} of the database's {table.name}"):
                _require_agreement(row, verify(row.signed, trust, kind))
        return found

    policy = connection.scalar(select(monitors.c.policy).filter_by(name=monitor))
    return ChainSpan(
        monitor,
        0,
        "the database",
        digests(windows, Manifest),
        digests(verdicts, Verdict),
        policy,
        lags=True,
    )


def _require_agreement(row: Row[Any], signed: Signed[Manifest | Verdict]) -> None:
    document, window = signed.document, signed.document.window
    stated: dict[str, Any] = {
        "monitor": window.monitor,
        "sequence": document.sequence,
        "digest": signed.digest,
    }
    stated |= {"window_start": window.start, "window_end": window.end, "revision": window.revision}
    if isinstance(document, Manifest):
        stated |= document.counts.model_dump() | {"completeness": document.attestation.completeness}
    else:
        stated |= {
            "finding_status": finding_status(document.results),
            "control_status": control_status(document.results),
        }
    if differing := [column for column, value in stated.items() if getattr(row, column) != value]:
        raise BadEvidence(f"it differs from what was signed in {', '.join(differing)}")


def open_spans(connection: Connection, monitor: str) -> list[tuple[datetime, datetime]]:
    """The spans of event time that a monitor's unresolved cases rest on, and that a case may yet open with."""
    tracks = connection.scalar(select(monitors.c.tracks).filter_by(name=monitor)) or []
    suspects = [start for track in map(Track.model_validate, tracks) for start in track.suspects]
    unresolved = cases.c.monitor == monitor, cases.c.status != "resolved"
    runs = select(cases.c.since, cases.c.until).where(*unresolved)
    # A case's own span is only its latest run.
    same_case = (results.c[key] == cases.c[key] for key in ("monitor", "segment", "check_name"))
    findings = select(results.c.window_start, results.c.window_end).where(
        *unresolved, *same_case, results.c.finding_status == "FINDING"
    )
    spans = [(since, until) for since, until in connection.execute(union(runs, findings))]
    return spans + [(start, start + timedelta.resolution) for start in suspects]


def places_of(connection: Connection, monitor: str, since: datetime, until: datetime) -> range:
    """The stretch of a chain that holds every revision of the windows in a span."""
    query = select(func.min(windows.c.sequence), func.max(windows.c.sequence)).where(
        windows.c.monitor == monitor, windows.c.window_start < until, windows.c.window_end > since
    )
    first, last = connection.execute(query).one()
    return range(0) if first is None else range(first, last + 1)
