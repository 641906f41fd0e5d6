"""When retention last ran, and what came of it."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection, select, update

from driftseal.contracts.spelling import counted, listed
from driftseal.infra.database.connection import insert
from driftseal.infra.database.tables import retention


class LastRound(BaseModel):
    finished_at: datetime
    due_at: datetime  # of the next
    counts: dict[str, int]
    problem_count: int
    problems: list[str]  # the first few

    def deleted(self) -> str:
        nouns = ("row", "window", "case")
        return listed([counted(self.counts[f"{noun}s"], noun) for noun in nouns])

    def sentence(self) -> str:
        return (
            f"Retention last ran at {self.finished_at:%Y-%m-%d %H:%M} UTC, "
            f"and deleted {self.deleted()}."
        )


def last_round(connection: Connection) -> LastRound | None:
    stored = connection.scalar(select(retention.c.last_round))
    return LastRound.model_validate(stored) if stored else None


def record_round(connection: Connection, finished: LastRound) -> None:
    _set(connection, last_round=finished.model_dump(mode="json"))


def release_history(connection: Connection, before: datetime) -> None:
    """Lets the lines of cases from before this moment be deleted."""
    _set(connection, history_before=before)


def _set(connection: Connection, **values: Any) -> None:
    connection.execute(insert(connection, retention).on_conflict_do_nothing(), {"id": 1})
    connection.execute(update(retention).values(values))
