"""Each monitor's newest judged window, found by index however long its history is."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, FromClause, select

from driftseal.infra.database.tables import monitors, verdicts


def of_newest_window(
    connection: Connection, table: FromClause, *columns: str, **equal: Any
) -> Sequence[Any]:
    """Rows of the monitor and these columns, from `windows` or `results`, filtered by `equal`.

    A paused or retired monitor has none, since its last window says nothing of the present.
    """
    newest_sequence = (
        select(verdicts.c.sequence)
        .where(verdicts.c.monitor == monitors.c.name, verdicts.c.revision == 0)
        .order_by(verdicts.c.sequence.desc())
        .limit(1)
        .correlate(monitors)
        .scalar_subquery()
    )
    query = (
        select(table.c.monitor, *table.c[columns])
        .filter_by(**equal)
        .where(table.c.monitor == monitors.c.name, table.c.sequence == newest_sequence)
        .where(monitors.c.stage.is_(None) | (monitors.c.stage == "learning"))
    )
    return connection.execute(query).all()
