"""Advice for a backtest in which many windows have too few rows for a verdict."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from driftseal.checks.reasons import TooFewRows, WaitingForRows
from driftseal.checks.result import Result
from driftseal.checks.statement import Statement
from driftseal.contracts.names import WHOLE_WINDOW
from driftseal.contracts.time import parse_duration
from driftseal.offline.history.spans import PastWindow, by_time
from driftseal.suggest.history import LENGTHS

_MANY = 0.05  # of the windows


def rows_needed(results: Sequence[Result]) -> int:
    """The most rows that a check asked of this window and did not get, or else 0."""
    needed = [0]
    for result in results:
        if result.segment != WHOLE_WINDOW:
            continue
        for reason in _with_causes(result.reasons):
            if isinstance(reason, TooFewRows) and reason.side == "window":
                needed.append(reason.needed)
    return max(needed)


def _with_causes(reasons: Sequence[Statement]) -> Iterator[Statement]:
    for reason in reasons:
        yield from reason.causes if isinstance(reason, WaitingForRows) else [reason]


def count_thin(spans: Sequence[PastWindow], needed: int) -> int:
    """How many windows have fewer rows than are needed. It is 0 unless they are many."""
    thin = [span for span in spans if len(span.rows) < needed]
    return len(thin) if len(thin) > _MANY * len(spans) else 0


def longer_window(times: NDArray[np.int64], length: int, needed: int) -> str | None:
    """The shortest usual length, above this one, at which few windows are thin."""
    for name in LENGTHS:
        longer = parse_duration(name)
        if longer <= length:
            continue
        spans = by_time(times, longer)
        if spans and not count_thin(spans, needed):
            return name
    return None
