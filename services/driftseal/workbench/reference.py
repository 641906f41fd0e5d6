"""Reference data, as a baseline's rows."""

from typing import Any

import numpy as np
import pyarrow as pa

from driftseal.contracts.errors import BadInput
from driftseal.contracts.policy.columns import Columns
from driftseal.rows import layout
from driftseal.rows.cut import window_starts
from driftseal.rows.frame import Frame
from driftseal.rows.layout import Layout
from driftseal.rows.normalise import normalise
from driftseal.workbench.files import read


def read_reference(reference: Any) -> list[Frame]:
    """One table, or a list of ordinary windows."""
    frames = [read(part) for part in reference] if isinstance(reference, list | tuple) else [read(reference)]
    if not sum(frame.count for frame in frames):
        raise BadInput("the reference has no rows")
    return frames


def reference_rows(frames: list[Frame], keep: Layout, columns: Columns, window_length: int | None) -> pa.Table:
    """Where the reference shows its ordinary windows, by a list or by its times, each row says which it is from."""
    rows = layout.concat_rows([normalise(frame, keep, columns) for frame in frames])
    if len(frames) > 1:
        windows = np.repeat(np.arange(len(frames)), [frame.count for frame in frames])
    elif window_length and layout.EVENT_TIME in rows.schema.names:
        windows = np.unique(window_starts(layout.event_times(rows), window_length), return_inverse=True)[1]
    else:
        return rows
    return rows.append_column(layout.REFERENCE_WINDOW, pa.array(windows, pa.int64()))
