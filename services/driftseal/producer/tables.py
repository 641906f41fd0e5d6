"""A table that a server passes, as rows that can wait in the queue."""

from collections.abc import Mapping

import pyarrow as pa

from driftseal.contracts.columns import Columns
from driftseal.producer import llm
from driftseal.rows import layout
from driftseal.rows.frame import Frame
from driftseal.rows.layout import Layout
from driftseal.rows.normalise import feature_columns, field_columns
from driftseal.rows.times import readable_times
from driftseal.rows.topk import with_binding

_MAY_BE_VIEWS = (layout.PROBABILITIES, layout.TOPK, layout.VECTOR)


def copy_rows(
    frame: Frame,
    allowlist: Layout,
    columns: Columns,
    binding: Mapping[str, str],
    default_time: int | None,
) -> pa.Table:
    """Rows that share no memory with the caller's table. Those without a readable time are gone."""
    found = feature_columns(frame, allowlist)
    without_time = columns.model_copy(update={"time": None})
    found |= field_columns(frame, allowlist, without_time)
    if binding and layout.TOPK in found:
        found[layout.TOPK] = with_binding(found[layout.TOPK], llm.USUAL_BINDING | dict(binding))
    for name in found.keys() & _MAY_BE_VIEWS:
        found[name] = pa.concat_arrays([found[name]])  # a copy
    given_times = frame.column(columns.time, "times")
    if given_times is not None:
        times = readable_times(given_times, str(columns.time))
        rows = pa.table(found | {layout.EVENT_TIME: times})
        return rows.filter(times.is_valid()) if times.null_count else rows
    if default_time is not None:
        stamp = pa.scalar(default_time, layout.TIMESTAMP)
        found[layout.EVENT_TIME] = pa.repeat(stamp, frame.count)
    return layout.make_rows(found, frame.count)
