"""Reference data, as a baseline's rows."""

import numpy as np
import pyarrow as pa

from driftseal.contracts.columns import Columns
from driftseal.rows import layout
from driftseal.rows.cut import window_starts
from driftseal.rows.frame import Frame
from driftseal.rows.layout import Layout
from driftseal.rows.normalise import normalise


def reference_rows(
    frames: list[Frame], keep: Layout, columns: Columns, window_length: int | None
) -> pa.Table:
    """Where the reference shows its ordinary windows, by a list or by its times, each row says which it is from."""
    rows = layout.concat_rows(
        [normalise(frame, keep, columns) for frame in frames]
    ).combine_chunks()
    if len(frames) > 1:
        windows = np.repeat(np.arange(len(frames)), [frame.count for frame in frames])
        return rows.append_column(layout.REFERENCE_WINDOW, pa.array(windows, pa.int64()))
    return number_windows(rows, window_length) if window_length else rows


def number_windows(rows: pa.Table, window_length: int) -> pa.Table:
    """By their times, unless the rows have none, or came in a list of windows."""
    if layout.REFERENCE_WINDOW in rows.schema.names or layout.EVENT_TIME not in rows.schema.names:
        return rows
    windows = np.unique(
        window_starts(layout.event_times(rows), window_length), return_inverse=True
    )[1]
    return rows.append_column(layout.REFERENCE_WINDOW, pa.array(windows, pa.int64()))
