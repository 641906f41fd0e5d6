"""Rows, as a batch of envelopes to encode."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.contracts.names import ABSTAINED, FAILED, INVALID
from driftseal.rows import layout

_INVALID, _UNANSWERED = pa.array([INVALID]), pa.array([ABSTAINED, FAILED])
_OUTCOMES = pa.array(["ABSTENTION", "ERROR", "ANSWER"])


def to_envelopes(
    rows: pa.Table, monitor: str, producer_id: str | None, sequences: pa.Array
) -> pa.RecordBatch:
    """`rows` must have ids and event times."""
    count = rows.num_rows
    columns = dict(zip(rows.column_names, map(_one_chunk, rows.columns), strict=True))
    numeric, categorical = (
        _family(columns, prefix) for prefix in (layout.numeric(""), layout.categorical(""))
    )

    numbers = np.empty((count, len(numeric)))
    for at, column in enumerate(numeric.values()):
        numbers[:, at] = column.to_numpy()
    by_row = np.arange(len(categorical) * count).reshape(-1, count).T.ravel()
    texts = pa.concat_arrays([pa.array([], pa.string()), *categorical.values()]).take(by_row)
    bad_texts = pc.is_in(texts, _INVALID)
    invalid = np.hstack(
        [np.isinf(numbers), bad_texts.to_numpy(zero_copy_only=False).reshape(count, -1)]
    )

    fields = {
        "id": columns[layout.ID],
        "monitor": pa.repeat(monitor, count),
        "event_time": columns[layout.EVENT_TIME].cast(pa.int64()),
        "model_revision": columns.get(layout.MODEL_REVISION),
        "producer_id": pa.repeat(pa.scalar(producer_id, pa.string()), count),
        "sequence": sequences,
        "numeric": _map(
            list(numeric), pa.array(numbers.ravel(), mask=~np.isfinite(numbers).ravel()), count
        ),
        "categorical": _map(
            list(categorical),
            pc.if_else(bad_texts, None, texts) if bad_texts.true_count else texts,
            count,
        ),
        "output": _output(columns, count),
        "topk": columns.get(layout.TOPK),
        "embedding": _embedding(columns, count),
        "trace_id": columns.get(layout.TRACE_ID),
        "invalid": _names_where(invalid, [*numeric, *categorical]),
    }
    return pa.record_batch(
        {name: pa.nulls(count) if array is None else array for name, array in fields.items()}
    )


def _one_chunk(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _family(columns: dict[str, pa.Array], prefix: str) -> dict[str, pa.Array]:
    return {
        name.removeprefix(prefix): column
        for name, column in columns.items()
        if name.startswith(prefix)
    }


def _map(names: list[str], values: pa.Array, count: int) -> pa.Array:
    keys = pa.DictionaryArray.from_arrays(
        np.tile(np.arange(len(names), dtype=np.int32), count), pa.array(names, pa.string())
    )
    return pa.MapArray.from_arrays(np.arange(count + 1, dtype=np.int32) * len(names), keys, values)


def _names_where(flags: NDArray[np.bool_], names: list[str]) -> pa.Array:
    rows, columns = np.divmod(np.flatnonzero(flags), max(1, len(names)))
    offsets = np.searchsorted(rows, np.arange(len(flags) + 1)).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, pa.array(names, pa.string()).take(columns))


def _output(columns: dict[str, pa.Array], count: int) -> pa.Array | None:
    if not columns.keys() & {layout.LABEL, layout.SCORE, layout.PROBABILITIES}:
        return None
    label = columns.get(layout.LABEL, pa.nulls(count, pa.string()))
    unanswered = pc.index_in(label, _UNANSWERED)
    probabilities = columns.get(layout.PROBABILITIES, pa.nulls(count, pa.list_(pa.float64())))
    if probabilities.values.null_count:
        probabilities = pa.ListArray.from_arrays(
            probabilities.offsets, probabilities.values.fill_null(np.nan)
        )
    fields = {
        "outcome": pa.DictionaryArray.from_arrays(unanswered.fill_null(2), _OUTCOMES),
        "label": label
        if unanswered.null_count == count
        else pc.if_else(unanswered.is_null(), label, None),
        "score": columns.get(layout.SCORE, pa.nulls(count, pa.float64())),
        "probabilities": probabilities,
    }
    return pa.StructArray.from_arrays(list(fields.values()), list(fields))


def _embedding(columns: dict[str, pa.Array], count: int) -> pa.Array | None:
    if (vectors := columns.get(layout.VECTOR)) is None:
        return None
    extractor = columns.get(layout.EXTRACTOR, pa.repeat("", count))
    return pa.StructArray.from_arrays(
        [extractor, vectors], ["extractor", "vector"], mask=vectors.is_null()
    )
