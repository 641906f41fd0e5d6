"""Rows, as a batch of envelopes to encode."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftseal.contracts.names import ABSTAINED, FAILED
from driftseal.rows import layout
from driftseal.rows.values import one_chunk

_NO_NAMES = pa.scalar([], pa.list_(pa.string()))
_UNANSWERED = pa.array([ABSTAINED, FAILED])
_OUTCOMES = pa.array(["ABSTENTION", "ERROR", "ANSWER"])  # begins in the order of _UNANSWERED
_ANSWER = 2


def to_envelopes(
    rows: pa.Table, monitor: str, producer_id: str | None, sequences: pa.Array
) -> pa.RecordBatch:
    """A batch in the envelope's schema. `rows` must have ids and event times."""
    count = rows.num_rows
    columns = dict(zip(rows.column_names, map(one_chunk, rows.columns), strict=True))
    numeric = _with_prefix(columns, layout.numeric(""))
    categorical = _with_prefix(columns, layout.categorical(""))
    numbers = _numbers_by_row(list(numeric.values()), count)
    texts = _texts_by_row(list(categorical.values()), count)

    fields = {
        "id": columns[layout.ID],
        "monitor": pa.repeat(monitor, count),
        "event_time": columns[layout.EVENT_TIME].cast(pa.int64()),
        "producer_id": pa.repeat(pa.scalar(producer_id, pa.string()), count),
        "sequence": sequences,
        "numeric": _map(list(numeric), numbers, count),
        "categorical": _map(list(categorical), texts, count),
        "output": _output(columns, count),
        "topk": columns.get(layout.TOPK),
        "embedding": _embedding(columns, count),
        # An invalid value goes as itself, since a name in this list may be of both kinds.
        "invalid": pa.repeat(_NO_NAMES, count),
        "embeddings": _named_embeddings(columns, count),
    }
    fields |= {name: columns.get(name) for name in layout.TEXT_FIELDS}
    return pa.record_batch(
        {name: pa.nulls(count) if array is None else array for name, array in fields.items()}
    )


def _numbers_by_row(columns: list[pa.Array], count: int) -> pa.Array:
    """The cells, row after row, with null for missing."""
    numbers = np.empty((count, len(columns)))
    for at, column in enumerate(columns):
        numbers[:, at] = column.to_numpy()
    return pa.array(numbers.ravel(), from_pandas=True)


def _texts_by_row(columns: list[pa.Array], count: int) -> pa.Array:
    """As `_numbers_by_row`."""
    by_column = pa.concat_arrays([pa.array([], pa.string()), *columns])
    return by_column.take(np.arange(len(columns) * count).reshape(-1, count).T.ravel())


def _with_prefix(columns: dict[str, pa.Array], prefix: str) -> dict[str, pa.Array]:
    return {
        name.removeprefix(prefix): column
        for name, column in columns.items()
        if name.startswith(prefix)
    }


def _map(names: list[str], values: pa.Array, count: int) -> pa.Array:
    """For each row, a map from all of the names to its run of `values`."""
    places = np.tile(np.arange(len(names), dtype=np.int32), count)
    keys = pa.DictionaryArray.from_arrays(places, pa.array(names, pa.string()))
    offsets = np.arange(count + 1, dtype=np.int32) * len(names)
    return pa.MapArray.from_arrays(offsets, keys, values)


def _output(columns: dict[str, pa.Array], count: int) -> pa.Array | None:
    if not columns.keys() & {layout.LABEL, layout.SCORE, layout.PROBABILITIES}:
        return None
    label = columns.get(layout.LABEL, pa.nulls(count, pa.string()))
    unanswered = pc.index_in(label, _UNANSWERED)
    if unanswered.null_count < count:
        label = pc.if_else(unanswered.is_null(), label, None)
    probabilities = columns.get(layout.PROBABILITIES, pa.nulls(count, pa.list_(pa.float64())))
    if probabilities.values.null_count:
        probabilities = pa.ListArray.from_arrays(
            probabilities.offsets, probabilities.values.fill_null(np.nan)
        )
    fields = {
        "outcome": pa.DictionaryArray.from_arrays(unanswered.fill_null(_ANSWER), _OUTCOMES),
        "label": label,
        "score": columns.get(layout.SCORE, pa.nulls(count, pa.float64())),
        "probabilities": probabilities,
    }
    return pa.StructArray.from_arrays(list(fields.values()), list(fields))


def _embedding(columns: dict[str, pa.Array], count: int) -> pa.Array | None:
    vectors = columns.get(layout.VECTOR)
    if vectors is None:
        return None
    extractor = columns.get(layout.EXTRACTOR, pa.repeat("", count))
    return pa.StructArray.from_arrays(
        [extractor.fill_null(""), vectors], ["extractor", "vector"], mask=vectors.is_null()
    )


def _named_embeddings(columns: dict[str, pa.Array], count: int) -> pa.Array | None:
    """For each row, a list of the named embeddings that it has."""
    by_name = []
    for name in layout.embedding_names(columns):
        extractors = columns.get(layout.named_extractor(name), pa.nulls(count, pa.string()))
        fields = {
            "name": pa.repeat(name, count),
            "extractor": extractors.fill_null(""),
            "vector": columns[layout.named_vector(name)],
        }
        by_name.append(pa.StructArray.from_arrays(list(fields.values()), list(fields)))
    if not by_name:
        return None
    items = pa.concat_arrays(by_name)
    is_given = items.field("vector").is_valid().to_numpy(zero_copy_only=False).reshape(-1, count)
    rows, places = np.nonzero(is_given.T)
    offsets = np.searchsorted(rows, np.arange(count + 1)).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, items.take(places * count + rows))
