"""Thin windows and tiny segments wait, and are judged with later rows once there are enough."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa

from driftseal.checks.coverage.policy import PoolingPolicy
from driftseal.checks.reasons import SegmentTooRare, TooFewRows, WaitingForRows
from driftseal.checks.result import Pool, Result
from driftseal.checks.statement import Statement
from driftseal.checks.window import Window
from driftseal.contracts.names import BREAKS, WHOLE_WINDOW
from driftseal.contracts.time import to_instant


@dataclass(frozen=True)
class Pooling:
    """Of one segment."""

    rules: PoolingPolicy
    policy_version: int
    rows_since: Callable[[datetime], Sequence[pa.Table]]  # the segment's, in earlier windows

    def measure(self, window: Window, measure: Callable[[Window], Result]) -> Result:
        """One check's result on the window, with any rows that have waited for it."""
        pool = self._pool_with(window)
        has_earlier_rows = pool.rows > window.size > 0
        if has_earlier_rows and pool.rows >= pool.needed:
            pooled = window.after(self.rows_since(pool.since))
            result = measure(pooled).but(pooled_since=pool.since)
        else:
            result = measure(window)
        is_short = result.reasons and all(reason.is_shortage for reason in result.reasons)
        return self._wait(window, result, pool) if is_short else result

    def _pool_with(self, window: Window) -> Pool:
        """The rows that wait, with the window's own."""
        assert window.start
        rows = window.size
        waiting = window.previous.pool if window.previous else None
        if waiting and waiting.policy_version == self.policy_version:
            return waiting.model_copy(update={"rows": waiting.rows + rows})
        return Pool(since=window.start, rows=rows, needed=0, policy_version=self.policy_version)

    def _wait(self, window: Window, result: Result, pool: Pool) -> Result:
        """The result as one that waits. Where waiting is of no use it stays as it is, a gap."""
        assert window.start
        is_segment = result.segment != WHOLE_WINDOW
        if any(
            isinstance(each, TooFewRows) and each.side == "reference" for each in result.reasons
        ):
            return _waiting(result, SegmentTooRare()) if is_segment else result
        waited = to_instant(window.start) - to_instant(pool.since)
        is_overdue = window.size > 0 and waited >= self.rules.longest
        if pool.rows >= self.rules.most_rows or (is_overdue and not is_segment):
            return result

        causes = [_with_count(reason, pool.rows - result.rows) for reason in result.reasons]
        result = _waiting(result, WaitingForRows(causes=causes))
        # Rows that have shown a fault cannot show it again. A thin window's break is in its volume.
        has_shown_a_fault = result.finding_features and result.check != BREAKS
        if has_shown_a_fault or is_overdue or not pool.rows:
            return result
        needs = [each.needed for each in causes if isinstance(each, TooFewRows)]
        return result.but(pool=pool.model_copy(update={"needed": max([pool.needed, *needs])}))


def _waiting(result: Result, reason: Statement) -> Result:
    return result.concluded(result.finding_features, [reason])


def _with_count(reason: Statement, unread: int) -> Statement:
    """The reason as it is for the whole pool, of which so many rows were only counted."""
    if not isinstance(reason, TooFewRows):
        return reason
    return reason.model_copy(update={"count": min(reason.count + unread, reason.needed - 1)})
