"""A user's table, as a window's rows. Files, frames, the SDK and the gateway all pass here."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from driftseal.contracts.columns import Columns
from driftseal.rows import layout
from driftseal.rows.frame import Frame, Kind
from driftseal.rows.layout import Layout
from driftseal.rows.probabilities import as_probabilities
from driftseal.rows.times import as_times
from driftseal.rows.topk import as_topk
from driftseal.rows.values import as_labels, as_numbers, as_text
from driftseal.rows.vectors import embedding_columns, named_embedding_columns


class _Source(NamedTuple):
    column: str  # in the layout
    name: str | None  # in the user's table
    kind: Kind | None
    convert: Callable[[Any], pa.Array]


def normalise(frame: Frame, keep: Layout, columns: Columns) -> pa.Table:
    """Only what `keep` declares, each column in the layout's type."""
    found = feature_columns(frame, keep) | field_columns(frame, keep, columns)
    return layout.make_rows(found, frame.count)


def feature_columns(frame: Frame, keep: Layout) -> dict[str, pa.Array]:
    """The declared features and named embeddings that the frame has, by their layout names."""
    numeric = [_Source(layout.numeric(name), name, "numbers", as_numbers) for name in keep.numeric]
    categorical = [
        _Source(layout.categorical(name), name, "text", as_text) for name in keep.categorical
    ]
    found = _read(frame, numeric + categorical)
    for name in keep.embeddings:
        vectors = frame.column(name)
        if vectors is not None:
            found |= named_embedding_columns(name, vectors)
    return found


def field_columns(frame: Frame, keep: Layout, columns: Columns) -> dict[str, pa.Array]:
    """All that an envelope has beside its features."""
    read_times = partial(as_times, name=str(columns.time))
    sources = [
        _Source(layout.ID, columns.id, "text", as_text),
        _Source(layout.EVENT_TIME, columns.time, "times", read_times),
    ]
    for field in layout.TEXT_FIELDS:
        column = getattr(
            columns, field, field
        )  # by its own name, unless `Columns` has a key for it
        sources.append(_Source(field, column, "text", as_text))
    if keep.output:
        sources.append(_Source(layout.LABEL, columns.output, "text", as_labels))
        sources.append(_Source(layout.SCORE, columns.score, "numbers", as_numbers))
    found = _read(frame, sources)

    probabilities = frame.objects(columns.probabilities) if keep.output else None
    if probabilities is not None:
        found[layout.PROBABILITIES] = as_probabilities(probabilities)
    logprobs = frame.column(columns.logprobs) if keep.topk else None
    if logprobs is not None:
        found[layout.TOPK] = as_topk(logprobs)
    vectors = frame.column(columns.embedding) if keep.embedding else None
    if vectors is not None:
        found |= embedding_columns(vectors)
    return found


def _read(frame: Frame, sources: list[_Source]) -> dict[str, pa.Array]:
    found = {}
    for source in sources:
        cells = frame.column(source.name, source.kind)
        if cells is not None:
            found[source.column] = source.convert(cells)
    return found
