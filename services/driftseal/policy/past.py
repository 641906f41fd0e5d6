"""What a window's results may know of the monitor's earlier windows."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Protocol

import pyarrow as pa

from driftseal.checks.result import Result

Carried = Mapping[tuple[str, str], Result]  # by segment and check


class Past(Protocol):
    """The services read it from signed evidence, and a backtest from its own run."""

    @property
    def carried(self) -> Carried:
        """The results of the window before that this one depends on."""

    def rows_since(self, start: datetime) -> Iterator[pa.Table]:
        """The rows of each earlier window from the one that began then, in any order."""


def carried_of(results: Iterable[Result]) -> Carried:
    return {(result.segment, result.check): result for result in results if result.is_carried}
