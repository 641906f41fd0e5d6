"""A user's table, as a window's rows."""

import math
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from driftseal.contracts.policy.columns import Columns
from driftseal.rows import layout
from driftseal.rows.frame import Frame, Kind
from driftseal.rows.layout import Layout
from driftseal.rows.times import as_times
from driftseal.rows.topk import as_topk
from driftseal.rows.values import as_lists, as_numbers, as_text
from driftseal.rows.vectors import embedding_columns


def normalise(frame: Frame, keep: Layout, columns: Columns) -> pa.Table:
    """Only what `keep` declares, each column in the layout's type."""
    return layout.make_rows(normalise_columns(frame, keep, columns), frame.count)


def normalise_columns(frame: Frame, keep: Layout, columns: Columns) -> dict[str, pa.Array]:
    sources: list[tuple[str, str | None, Kind | None, Callable[[Any], pa.Array]]] = [
        (layout.ID, columns.id, "text", as_text),
        (layout.EVENT_TIME, columns.time, "times", lambda values: as_times(values, str(columns.time))),
        (layout.TRACE_ID, columns.trace_id, "text", as_text),
    ]
    sources += [(layout.numeric(name), name, "numbers", as_numbers) for name in keep.numeric]
    sources += [(layout.categorical(name), name, "text", as_text) for name in keep.categorical]
    if keep.output:
        sources += [
            (layout.LABEL, columns.output, "text", as_text),
            (layout.SCORE, columns.score, "numbers", as_numbers),
            (layout.PROBABILITIES, columns.probabilities, None, _as_probabilities),
        ]
    if keep.topk:
        sources.append((layout.TOPK, columns.logprobs, None, as_topk))
    found = ((name, convert, frame.column(source, kind)) for name, source, kind, convert in sources)
    named = {name: convert(cells) for name, convert, cells in found if cells is not None}
    if keep.embedding and (cells := frame.column(columns.embedding)) is not None:
        named |= embedding_columns(cells)
    return named


def _as_probabilities(cells: Any) -> pa.Array:
    return as_lists(cells, pa.list_(pa.float64()), invalid=[math.nan])
