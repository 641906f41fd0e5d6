"""Noticing that the database has gone back to a backup, so that no case id is given out twice."""

from collections.abc import Mapping
from datetime import UTC, datetime

from sqlalchemy import ColumnElement, Connection, func, select

from driftseal.infra.database.connection import insert, upsert
from driftseal.infra.database.tables import cases, monitors, positions, restores

Positions = Mapping[tuple[str, int], int]  # next offsets, by topic and partition
_ID_EPOCH = datetime(2026, 1, 1, tzinfo=UTC)


class HighWater:
    """The furthest that the database is known to have come."""

    def __init__(self) -> None:
        self._positions: dict[tuple[str, int], int] = {}
        self._case_id = 0

    def include_commits(self, connection: Connection, commits: Positions) -> None:
        """The consumer group commits only what is stored, so its offsets count as well."""
        is_upgraded = not _stored(connection) and connection.scalar(
            select(monitors.c.name).limit(1)
        )
        if is_upgraded:  # 0.1.0 kept no positions
            self.advance(connection, commits)
        else:
            self._positions = dict(commits) | self._positions

    def advance(self, connection: Connection, reached: Positions) -> None:
        rows = [
            {"topic": topic, "partition": partition, "next_offset": offset}
            for (topic, partition), offset in sorted(reached.items())
        ]
        if rows:
            is_further = (
                insert(connection, positions).excluded.next_offset > positions.c.next_offset
            )
            connection.execute(upsert(connection, positions, is_further), rows)

    def remember(self, connection: Connection) -> None:
        """In a transaction of its own, so that it sees only what was committed."""
        for place, offset in _stored(connection).items():
            self._positions[place] = max(offset, self._positions.get(place, 0))
        self._case_id = max(self._case_id, _newest_case_id(connection))

    def notice_restore(self, connection: Connection, now: datetime) -> bool:
        """If the database is behind, makes new cases skip every id that it may have forgotten."""
        stored = _stored(connection)
        is_behind = any(stored.get(place, 0) < known for place, known in self._positions.items())
        if not is_behind and _newest_case_id(connection) >= self._case_id:
            return False
        # Cases open far less often than once a second, so the seconds outrun every earlier id.
        highest = max(self._case_id, _newest_case_id(connection))
        first_case_id = max(int((now - _ID_EPOCH).total_seconds()), highest + 1)
        row = {"first_case_id": first_case_id, "noticed_at": now}
        connection.execute(insert(connection, restores).on_conflict_do_nothing(), row)
        if connection.dialect.name != "sqlite":
            sequence = func.pg_get_serial_sequence("cases", "id")
            skipped = func.greatest(first_case_id, func.nextval(sequence))
            connection.execute(select(func.setval(sequence, skipped)))
        self.advance(connection, self._positions)
        return True


def next_embedded_case_id() -> ColumnElement[int]:
    """SQLite has no sequence to move."""
    return func.max(_highest(cases.c.id), _highest(restores.c.first_case_id)) + 1


def last_restore(connection: Connection) -> datetime | None:
    newest: datetime | None = connection.scalar(select(func.max(restores.c.noticed_at)))
    return newest


def _highest(column: ColumnElement[int]) -> ColumnElement[int]:
    return select(func.coalesce(func.max(column), 0)).scalar_subquery()


def _newest_case_id(connection: Connection) -> int:
    """Or where the ids were last made to resume."""
    highest = select(_highest(cases.c.id), _highest(restores.c.first_case_id))
    return int(max(connection.execute(highest).one()))


def _stored(connection: Connection) -> Positions:
    return {
        (row.topic, row.partition): row.next_offset for row in connection.execute(select(positions))
    }
