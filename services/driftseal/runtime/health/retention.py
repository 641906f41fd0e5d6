"""Retention's metrics. They come from the database, so they stay when its service dies."""

from collections.abc import Iterator
from typing import Self

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from driftseal.contracts.errors import DriftsealError
from driftseal.contracts.settings import Settings
from driftseal.infra.database import Database
from driftseal.infra.database.rounds import last_round


class RetentionCollector(Collector):
    """Yields nothing until a round has ended."""

    def __init__(self, database: Database) -> None:
        self._database = database

    @classmethod
    def open(cls, settings: Settings) -> Self:
        return cls(Database.open(settings))

    def collect(self) -> Iterator[Metric]:
        try:
            with self._database.reading() as connection:
                last = last_round(connection)
        except DriftsealError:
            return  # `driftseal_database_up` says so
        if last is None:
            return
        gauges = {
            "run_timestamp_seconds": ("When the last round ended.", last.finished_at.timestamp()),
            "due_timestamp_seconds": ("When the next round is due.", last.due_at.timestamp()),
            "problems": ("What the last round left, as it does not verify.", last.problem_count),
            "locked_files": ("Files that the store would not delete.", last.counts["locked_files"]),
        }
        for name, (description, value) in gauges.items():
            yield GaugeMetricFamily(f"driftseal_retention_{name}", description, value)
