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
    """The frames' rows. Each is numbered with its window, if a list or the times show windows."""
    tables = [normalise(frame, keep, columns) for frame in frames]
    rows = layout.concat_rows(tables).combine_chunks()
    if len(frames) > 1:
        windows = np.repeat(np.arange(len(frames)), [frame.count for frame in frames])
        return rows.append_column(layout.REFERENCE_WINDOW, pa.array(windows, pa.int64()))
    return number_windows(rows, window_length) if window_length else rows


def number_windows(rows: pa.Table, window_length: int) -> pa.Table:
    """Adds each row's window by its time, unless the rows have windows already, or no times."""
    if layout.REFERENCE_WINDOW in rows.schema.names or layout.EVENT_TIME not in rows.schema.names:
        return rows
    starts = window_starts(layout.event_times(rows), window_length)
    _, windows = np.unique(starts, return_inverse=True)
    return rows.append_column(layout.REFERENCE_WINDOW, pa.array(windows, pa.int64()))
