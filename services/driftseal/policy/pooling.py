"""Thin windows and tiny segments wait, and are judged with later rows once there are enough."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime

import pyarrow as pa

from driftseal.checks.coverage.policy import PoolingPolicy
from driftseal.checks.reasons import SegmentTooRare, TooFewRows, WaitingForRows
from driftseal.checks.result import Pool, Result
from driftseal.checks.statement import Statement
from driftseal.checks.window import Window
from driftseal.contracts.names import WHOLE_WINDOW
from driftseal.contracts.time import to_instant
from driftseal.rows.layout import concat_rows


def measure_pooled(
    rules: PoolingPolicy,
    window: Window,
    measure: Callable[[Window], Result],
    rows_since: Callable[[datetime], Iterable[pa.Table]],
) -> Result:
    """One check's result on one segment. `rows_since` gives that segment's earlier rows."""
    assert window.start
    own_rows = window.rows.num_rows
    previous = window.previous
    earlier = previous.pool if previous and previous.is_waiting else None
    pool = Pool(since=window.start, rows=own_rows, needed=0)
    if earlier:
        pool = Pool(since=earlier.since, rows=earlier.rows + own_rows, needed=earlier.needed)

    is_read = earlier is not None and own_rows > 0 and pool.rows >= pool.needed
    if is_read:
        window = replace(window, rows=concat_rows([*rows_since(pool.since), window.rows]))
    result = measure(window)
    if is_read:
        result = result.but(pooled_since=pool.since)
    if not result.reasons or not all(reason.is_shortage for reason in result.reasons):
        return result

    is_segment = result.segment != WHOLE_WINDOW
    if any(isinstance(each, TooFewRows) and each.side == "reference" for each in result.reasons):
        return _waiting(result, SegmentTooRare()) if is_segment else result
    assert window.start
    waited = to_instant(window.start) - to_instant(pool.since)
    has_waited = own_rows > 0 and waited >= rules.longest
    if pool.rows >= rules.most_rows or (has_waited and not is_segment):
        return result

    causes = [_with_count(reason, pool.rows - window.rows.num_rows) for reason in result.reasons]
    result = _waiting(result, WaitingForRows(causes=causes))
    # Rows that have shown a fault are done with, so that they cannot show it twice.
    if result.finding_features or has_waited or not pool.rows:
        return result
    needed = max([pool.needed, *(each.needed for each in causes if isinstance(each, TooFewRows))])
    return result.but(pool=Pool(since=pool.since, rows=pool.rows, needed=needed))


def _waiting(result: Result, reason: Statement) -> Result:
    return result.concluded(result.finding_features, [reason])


def _with_count(reason: Statement, unread: int) -> Statement:
    """The reason as it is for the whole pool, of which so many rows were only counted."""
    if not isinstance(reason, TooFewRows):
        return reason
    return reason.model_copy(update={"count": min(reason.count + unread, reason.needed - 1)})
