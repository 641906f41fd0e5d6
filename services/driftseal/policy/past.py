"""What a window's results may know of the monitor's earlier windows."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Protocol

import pyarrow as pa

from driftseal.checks.result import Result
from driftseal.checks.segments import Segments

Carried = Mapping[tuple[str, str], Result]  # by segment and check


class Past(Protocol):
    """The services read it from signed evidence, and a backtest from its own run."""

    @property
    def carried(self) -> Carried:
        """The results of the window before that this one depends on."""

    def rows_since(self, start: datetime) -> Iterator[pa.Table]:
        """The rows of the earlier windows from the one that began then, in any order and parts."""


class WaitingRows:
    """The earlier rows that segments have pooled. Those that began together are read together."""

    def __init__(self, past: Past, segments: Segments) -> None:
        self._past = past
        self._segments = segments
        self._by_start: dict[datetime, dict[str, list[pa.Table]]] = {}  # and then by segment

    def since(self, segment: str, start: datetime) -> list[pa.Table]:
        """`start` is that of a pool which one of the segment's carried results has."""
        if start not in self._by_start:
            self._by_start[start] = self._read(start)
        return self._by_start[start][segment]

    def _read(self, start: datetime) -> dict[str, list[pa.Table]]:
        waiting: dict[str, list[pa.Table]] = {
            result.segment: []
            for result in self._past.carried.values()
            if result.pool and result.pool.since == start
        }
        for rows in self._past.rows_since(start):
            for segment, tables in waiting.items():
                own_rows = self._segments.one(rows, segment)
                if own_rows.num_rows:
                    tables.append(own_rows)
        return waiting


def carried_of(results: Iterable[Result]) -> Carried:
    return {(result.segment, result.check): result for result in results if result.is_carried}
