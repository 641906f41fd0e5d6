"""A user's table, as a window's rows."""

import math
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from driftseal.contracts.policy.columns import Columns
from driftseal.rows import layout
from driftseal.rows.frame import Frame
from driftseal.rows.layout import Layout
from driftseal.rows.times import as_times
from driftseal.rows.topk import as_topk
from driftseal.rows.values import as_lists, as_numbers, as_text
from driftseal.rows.vectors import as_vectors


def normalise(frame: Frame, keep: Layout, columns: Columns) -> pa.Table:
    """Only what `keep` declares, each column in the layout's type."""
    return layout.make_rows(normalise_columns(frame, keep, columns), frame.count)


def normalise_columns(frame: Frame, keep: Layout, columns: Columns) -> dict[str, pa.Array]:
    sources: list[tuple[str, str | None, Callable[[Any], pa.Array]]] = [
        (layout.ID, columns.id, as_text),
        (layout.EVENT_TIME, columns.time, lambda values: as_times(values, str(columns.time))),
        (layout.TRACE_ID, columns.trace_id, as_text),
        *((layout.numeric(name), name, as_numbers) for name in keep.numeric),
        *((layout.categorical(name), name, as_text) for name in keep.categorical),
    ]
    if keep.output:
        sources += [
            (layout.LABEL, columns.output, as_text),
            (layout.SCORE, columns.score, as_numbers),
            (layout.PROBABILITIES, columns.probabilities, _as_probabilities),
        ]
    if keep.topk:
        sources.append((layout.TOPK, columns.logprobs, as_topk))
    if keep.embedding:
        sources.append((layout.VECTOR, columns.embedding, as_vectors))
    found = ((name, convert, frame.column(source)) for name, source, convert in sources)
    return {name: convert(cells) for name, convert, cells in found if cells is not None}


def _as_probabilities(cells: Any) -> pa.Array:
    return as_lists(cells, pa.list_(pa.float64()), invalid=[math.nan])
