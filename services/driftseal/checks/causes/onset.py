"""The minute at which marked rows became more common."""

from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from driftseal.contracts.time import to_datetime
from driftseal.rows.column import Mask

_MINUTE = 60_000_000
_STANDS_OUT = 4.5  # standard errors, as the best of many minutes
_SUDDEN = 4  # the excess after must be this many times the excess before
_MOST_MINUTES = 2_000  # that are tried


def onset(times: NDArray[np.int64], marks: Mask, usual: float) -> datetime | None:
    """None unless the rows before some minute are about as usual, and those after it are not.

    `times` are in microseconds, and `usual` is the share of the reference that is marked.
    """
    ordered = np.sort(times)
    marked = np.sort(times[marks])
    if not len(marked):
        return None
    starts = np.unique(marked[:: 1 + len(marked) // _MOST_MINUTES] // _MINUTE) * _MINUTE
    starts = starts[starts > ordered[0]]
    if not len(starts):
        return None
    rows_before = ordered.searchsorted(starts)
    marked_before = marked.searchsorted(starts)
    rows_after = len(ordered) - rows_before
    before = marked_before / rows_before
    after = (len(marked) - marked_before) / rows_after
    fit = rows_before * _log_likelihood(before) + rows_after * _log_likelihood(after)
    at = int(np.where(after > before, fit, -np.inf).round(6).argmax())

    overall = len(marked) / len(ordered)
    error = np.sqrt(overall * (1 - overall) * (1 / rows_before[at] + 1 / rows_after[at]))
    if after[at] - before[at] <= _STANDS_OUT * error:
        return None
    # Rows that were far under the usual before show a cycle, as of delays through a day.
    if after[at] - usual < _SUDDEN * abs(before[at] - usual):
        return None
    return to_datetime(starts.item(at))


def _log_likelihood(share: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of one row, among rows of which that share is marked."""
    inner = share.clip(1e-12, 1 - 1e-12)
    likelihood: NDArray[np.float64] = inner * np.log(inner) + (1 - inner) * np.log1p(-inner)
    return likelihood
