"""A batch of decoded envelopes, as a window's rows."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import repeat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.contracts.names import ABSTAINED, FAILED, INVALID
from driftseal.rows import layout
from driftseal.rows.layout import Layout
from driftseal.rows.topk import sanitize_topk
from driftseal.rows.values import as_numbers, bounded

Columns = Iterator[tuple[str, pa.Array]]

_INVALID_THEN_MISSING = pa.array([INVALID, None])
_UNANSWERED_OUTCOMES, _UNANSWERED_LABELS = pa.array(["ABSTENTION", "ERROR"]), pa.array([ABSTAINED, FAILED])


def from_envelopes(batch: pa.RecordBatch, keep: Layout) -> pa.Table:
    """Only what `keep` declares, whatever else the writer sent."""
    columns = {layout.ID: batch["id"], layout.EVENT_TIME: batch["event_time"].view(layout.TIMESTAMP)}
    for name in (layout.MODEL_REVISION, layout.TRACE_ID):
        if _has_values(batch[name]):
            columns[name] = bounded(batch[name])
    columns.update(_numeric(batch, keep.numeric))
    columns.update(_categorical(batch, keep.categorical))
    if keep.output and _has_values(batch["output"]):
        columns.update(_output(batch["output"]))
    if keep.topk and _has_values(batch["topk"]):
        columns[layout.TOPK] = sanitize_topk(batch["topk"])
    if keep.embedding and _has_values(batch["embedding"]):
        extractor, vector = batch["embedding"].flatten()
        columns |= {layout.EXTRACTOR: bounded(extractor), layout.VECTOR: vector.cast(pa.large_binary())}
    return pa.table(columns)


def _has_values(array: pa.Array) -> bool:
    return bool(array.null_count < len(array))


def _entries(lists: pa.Array) -> tuple[NDArray[np.int32], pa.Array]:
    """The offsets and items of a list or map array, which may be a slice of a larger one."""
    offsets = lists.offsets.to_numpy()
    return offsets - offsets[0], lists.values[offsets[0] : offsets[-1]]


@lru_cache(maxsize=10_000)
def _places(names: tuple[str, ...]) -> dict[str, int]:
    return {name: at for at, name in enumerate(names)}


def _locate(names: tuple[str, ...], offsets: NDArray[np.int32], keys: pa.Array) -> NDArray[np.intp]:
    """For each name and row, the position of its entry among `keys`, or -1."""
    count, width = len(offsets) - 1, int(offsets[1])
    positions = np.full((len(names) + 1, count), -1)  # with one more row, for undeclared keys
    if (offsets[1:] - offsets[:-1] == width).all() and keys[width:].equals(keys[: len(keys) - width]):
        # The usual case: every row has the first row's keys, in its order.
        features = list(map(_places(names).get, keys[:width].to_pylist(), repeat(len(names))))
        positions[features] = np.arange(len(keys)).reshape(count, width).T
    else:
        found = pc.index_in(keys, pa.array(names, pa.string())).fill_null(len(names)).to_numpy()
        positions[found, np.repeat(np.arange(count), np.diff(offsets))] = np.arange(len(keys))
    return positions[:-1]


def _cells(batch: pa.RecordBatch, field: str, names: tuple[str, ...]) -> tuple[pa.Array, NDArray[np.intp], list[bool]]:
    """A map's values; where each name's is in each row (-1 absent, -2 invalid); and whether any row has it."""
    offsets, entries = _entries(batch[field])
    positions = _locate(names, offsets, entries.field(0))
    offsets, flagged = _entries(batch["invalid"])
    if len(flagged):
        positions[_locate(names, offsets, flagged) >= 0] = -2
    return entries.field(1), positions, (positions != -1).any(axis=1).tolist()


def _numeric(batch: pa.RecordBatch, names: tuple[str, ...]) -> Columns:
    values, positions, present = _cells(batch, "numeric", names)
    matrix = np.concatenate([values.to_numpy(zero_copy_only=False), [np.inf, np.nan]]).take(positions)
    return _split(as_numbers(matrix.ravel()), len(batch), map(layout.numeric, names), present)


def _categorical(batch: pa.RecordBatch, names: tuple[str, ...]) -> Columns:
    values, positions, present = _cells(batch, "categorical", names)
    texts = pa.concat_arrays([_INVALID_THEN_MISSING, bounded(values)])
    return _split(texts.take(positions.ravel() + 2), len(batch), map(layout.categorical, names), present)


def _split(cells: pa.Array, count: int, columns: Iterator[str], present: list[bool]) -> Columns:
    return ((column, cells.slice(at * count, count)) for at, column in enumerate(columns) if present[at])


def _output(output: pa.Array) -> Columns:
    outcome, label, score, probabilities = output.flatten()
    if _has_values(unanswered := pc.index_in(outcome, _UNANSWERED_OUTCOMES)):
        label = pc.coalesce(_UNANSWERED_LABELS.take(unanswered), label)
    if _has_values(label):
        yield layout.LABEL, bounded(label)
    if _has_values(score):
        yield layout.SCORE, as_numbers(score)
    if len(_entries(probabilities)[1]):
        given = pc.greater(pc.list_value_length(probabilities), 0)
        yield layout.PROBABILITIES, pc.if_else(given, probabilities, None).cast(pa.list_(pa.float64()))
