"""The database's copy of each monitor's summary, which stands for the windows that are gone."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from driftseal.infra.database.connection import upsert
from driftseal.infra.database.sealed import TABLES
from driftseal.infra.database.tables import summaries
from driftseal.infra.evidence import Signed
from driftseal.infra.evidence.documents import Summary


class SummaryLink(NamedTuple):
    """Which summary the database has. The defaults stand for none."""

    number: int = -1
    digest: str = ""


def adopt_summary(connection: Connection, signed: Signed[Summary]) -> None:
    """Puts it in the place of its windows, unless the database has it or a later one.

    The caller holds the monitor's lock, so that no window is stored again meanwhile.
    """
    summary = signed.document
    row = {
        "monitor": summary.monitor,
        "number": summary.number,
        "digest": signed.digest,
        "folded": [[stretch.first, stretch.last] for stretch in summary.stretches],
        "totals": summary.totals.model_dump(),
    }
    replacing = upsert(connection, summaries, summaries.c.number < summary.number)
    if connection.scalar(replacing.returning(summaries.c.monitor), row) is None:
        return
    for table in TABLES.values():
        of_monitor = delete(table).filter_by(monitor=summary.monitor)
        for stretch in summary.stretches:
            is_folded = table.c.sequence.between(stretch.first, stretch.last)
            connection.execute(of_monitor.where(is_folded))


def summary_link(connection: Connection, monitor: str) -> SummaryLink:
    query = select(summaries.c.number, summaries.c.digest).filter_by(monitor=monitor)
    return SummaryLink(*connection.execute(query).first() or ())


def folded_sequences(connection: Connection, names: Collection[str]) -> dict[str, list[range]]:
    """For each of these monitors that has a summary, in order."""
    query = select(summaries.c.monitor, summaries.c.folded).where(summaries.c.monitor.in_(names))
    return {
        name: [range(first, last + 1) for first, last in folded]
        for name, folded in connection.execute(query)
    }
