"""Noticing that the database has gone back to a backup, so that no case id is given out twice."""

from collections.abc import Mapping
from datetime import UTC, datetime

from sqlalchemy import ColumnElement, Connection, func, select

from driftseal.infra.database.connection import insert, upsert
from driftseal.infra.database.tables import cases, monitors, positions, restores

Positions = Mapping[tuple[str, int], int]  # next offsets, by topic and partition
_ID_EPOCH = datetime(2026, 1, 1, tzinfo=UTC)


class HighWaterMark:
    """The highest offsets and case id that the database has held. With less, it was restored."""

    def __init__(self) -> None:
        self._positions: dict[tuple[str, int], int] = {}
        self._case_id = 0

    def include_commits(self, connection: Connection, commits: Positions) -> None:
        """The consumer group commits only what is stored, so its offsets count as well."""
        has_monitors = connection.scalar(select(monitors.c.name).limit(1))
        if has_monitors and not _stored_positions(connection):  # 0.1.0 kept no positions
            self.advance(connection, commits)
        else:
            self._positions = dict(commits) | self._positions

    def advance(self, connection: Connection, reached: Positions) -> None:
        """Stores these positions, except where the database is further already."""
        rows = [
            {"topic": topic, "partition": partition, "next_offset": offset}
            for (topic, partition), offset in sorted(reached.items())
        ]
        if rows:
            new = insert(connection, positions).excluded
            is_further = new.next_offset > positions.c.next_offset
            connection.execute(upsert(connection, positions, is_further), rows)

    def remember(self, connection: Connection) -> None:
        """Raises the mark to what is stored. Call it in a transaction that has written nothing."""
        for place, offset in _stored_positions(connection).items():
            self._positions[place] = max(offset, self._positions.get(place, 0))
        self._case_id = max(self._case_id, _newest_case_id(connection))

    def notice_restore(self, connection: Connection, now: datetime) -> bool:
        """Whether the database is behind. If so, new cases skip every id it may have forgotten."""
        stored = _stored_positions(connection)
        is_behind = any(stored.get(place, 0) < known for place, known in self._positions.items())
        stored_case_id = _newest_case_id(connection)
        if not is_behind and stored_case_id >= self._case_id:
            return False
        # Cases open far less often than once a second, so the seconds outrun every earlier id.
        seconds = int((now - _ID_EPOCH).total_seconds())
        highest = max(self._case_id, stored_case_id)
        _resume_case_ids(connection, max(seconds, highest + 1), now)
        self.advance(connection, self._positions)
        return True


def next_embedded_case_id() -> ColumnElement[int]:
    """The id of a new case in SQLite, which has no sequence that a restore could move on."""
    return func.max(_highest(cases.c.id), _highest(restores.c.first_case_id)) + 1


def last_restore(connection: Connection) -> datetime | None:
    """When a restore was last noticed, if ever."""
    newest: datetime | None = connection.scalar(select(func.max(restores.c.noticed_at)))
    return newest


def _resume_case_ids(connection: Connection, first_case_id: int, now: datetime) -> None:
    row = {"first_case_id": first_case_id, "noticed_at": now}
    connection.execute(insert(connection, restores).on_conflict_do_nothing(), row)
    if connection.dialect.name != "sqlite":
        sequence = func.pg_get_serial_sequence("cases", "id")
        skipped = func.greatest(first_case_id, func.nextval(sequence))
        connection.execute(select(func.setval(sequence, skipped)))


def _highest(column: ColumnElement[int]) -> ColumnElement[int]:
    return select(func.coalesce(func.max(column), 0)).scalar_subquery()


def _newest_case_id(connection: Connection) -> int:
    """The highest case id, or the one at which ids resumed after a restore if that is higher."""
    highest = select(_highest(cases.c.id), _highest(restores.c.first_case_id))
    return int(max(connection.execute(highest).one()))


def _stored_positions(connection: Connection) -> Positions:
    rows = connection.execute(select(positions))
    return {(row.topic, row.partition): row.next_offset for row in rows}
