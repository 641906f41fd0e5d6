"""The database as a second copy of what was signed, and as the record of what cases rest on."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Row, Table, func, select, union

from driftseal.audit.chain_span import ChainSpan
from driftseal.cases.tracks import Track
from driftseal.contracts.errors import BadEvidence
from driftseal.infra.database.sealed import TABLES, signed_columns
from driftseal.infra.database.summaries import SummaryLink, folded_sequences, summary_link
from driftseal.infra.database.tables import cases, monitors, results, verdicts, windows
from driftseal.infra.evidence import Signed, paths
from driftseal.infra.evidence.documents import Manifest, Summary, Verdict

TimeSpan = tuple[datetime, datetime]


def monitors_in_database(connection: Connection) -> set[str]:
    """Those with a policy, a window or a verdict."""
    with_policy = select(monitors.c.name).where(monitors.c.policy.is_not(None))
    query = union(with_policy, select(windows.c.monitor), select(verdicts.c.monitor))
    return set(connection.scalars(query))


def crosschecked_span(connection: Connection, monitor: str) -> ChainSpan:
    """A monitor's whole chain, with what the database says of each document."""
    manifests = _rows(connection, windows, monitor)
    judged = _rows(connection, verdicts, monitor)
    return ChainSpan(
        monitor,
        crosscheck="the database",
        policy=connection.scalar(select(monitors.c.policy).filter_by(name=monitor)),
        manifests={row.sequence: row.digest for row in manifests},
        verdicts={row.sequence: row.digest for row in judged},
        rows={row.digest: row for row in (*manifests, *judged)},
        summary=summary_link(connection, monitor),
        expects_all=True,
    )


def _rows(connection: Connection, table: Table, monitor: str) -> Sequence[Row[Any]]:
    columns = [column for column in table.columns if column.name not in ("signed", "results")]
    return connection.execute(select(*columns).filter_by(monitor=monitor)).all()


def require_agreement(row: Row[Any], signed: Signed[Manifest | Verdict]) -> None:
    """Raises `BadEvidence` if the row differs from the document that it names."""
    expected = signed_columns(signed)
    differing = [column for column, value in expected.items() if getattr(row, column) != value]
    if differing:
        table = TABLES[type(signed.document)]
        raise BadEvidence(
            f"row {row.sequence} of the database's {table.name}: "
            f"it differs from what was signed in {', '.join(differing)}"
        )


def require_summary(monitor: str, known: SummaryLink, stored: Signed[Summary] | None) -> None:
    """Raises `BadEvidence` unless the store has the database's summary, or a later one."""
    found = SummaryLink(stored.document.number, stored.digest) if stored else SummaryLink()
    if found.number <= known.number and found != known:
        path = paths.summary(monitor, known.number)
        raise BadEvidence(f"{path} is missing, or is not the one that the database holds")


def times_that_cases_need(
    connection: Connection, monitor: str, history_since: datetime | None = None
) -> list[TimeSpan]:
    """The event times that a monitor's unresolved cases rest on, or that may yet open a case.

    Earlier runs count from `history_since`, which is an event time too.
    """
    is_unresolved = (cases.c.monitor == monitor) & (cases.c.status != "resolved")
    latest_runs = select(cases.c.since, cases.c.until).where(is_unresolved)
    # A case records only its latest run. The earlier ones are among its results.
    all_findings = select(results.c.window_start, results.c.window_end).where(
        is_unresolved,
        results.c.monitor == monitor,
        results.c.segment == cases.c.segment,
        results.c.check_name == cases.c.check_name,
        results.c.finding_status == "FINDING",
    )
    if history_since:
        all_findings = all_findings.where(results.c.window_end > history_since)
    rows = connection.execute(union(latest_runs, all_findings))
    spans = [(since, until) for since, until in rows]

    tracks = connection.scalar(select(monitors.c.tracks).filter_by(name=monitor)) or []
    for track in map(Track.model_validate, tracks):
        spans += [(start, start + timedelta.resolution) for start in track.suspects]
    return spans


def sequences_covering(
    connection: Connection, monitor: str, since: datetime, until: datetime
) -> range:
    """The unbroken part of a chain that holds every revision of the windows between two times.

    If retention has folded some of it, this is what follows them.
    """
    query = select(func.min(windows.c.sequence), func.max(windows.c.sequence)).where(
        windows.c.monitor == monitor, windows.c.window_start < until, windows.c.window_end > since
    )
    first, last = connection.execute(query).one()
    if first is None:
        return range(0)
    folded = folded_sequences(connection, [monitor]).get(monitor, [])
    return range(max([first, *(each.stop for each in folded if each.stop <= last)]), last + 1)
