"""Rows, as one batch record."""

import numpy as np
import pyarrow as pa

from driftseal.contracts.avro import ENVELOPE_BATCH
from driftseal.rows import layout
from driftseal.rows.batches.cells import to_cells
from driftseal.rows.batches.unpacking import PROBABILITY_BYTES
from driftseal.rows.values import one_chunk


def write_batch(
    rows: pa.Table, monitor: str, producer_id: str | None, sequences: pa.Array
) -> bytes:
    """`rows` must have ids and event times, and no log probabilities."""
    columns = dict(zip(rows.column_names, map(one_chunk, rows.columns), strict=True))
    ids = columns.pop(layout.ID)
    times = columns.pop(layout.EVENT_TIME)
    columns.pop(layout.PRODUCER, None)
    if layout.PROBABILITIES in columns:
        columns[layout.PROBABILITIES] = _packed(columns[layout.PROBABILITIES])
    numbers = _of_type(columns, pa.float64())
    texts = _of_type(columns, pa.string())
    arrays = _of_type(columns, pa.large_binary())
    coded = _joined(texts, pa.string()).dictionary_encode()
    codes = coded.indices.fill_null(-1) if coded.null_count else coded.indices
    fields = {
        "monitor": monitor,
        "count": len(rows),
        "producer_id": producer_id,
        "sequences": None if sequences.null_count else sequences.to_numpy().tobytes(),
        "event_times": times.to_numpy().tobytes(),
        "ids": to_cells(ids),
        "number_columns": list(numbers),
        "numbers": b"".join(cells.to_numpy(zero_copy_only=False) for cells in numbers.values()),
        "text_columns": list(texts),
        "dictionary": to_cells(coded.dictionary),
        "codes": codes.to_numpy().tobytes(),
        "array_columns": list(arrays),
        "arrays": to_cells(_joined(arrays, pa.large_binary()).cast(pa.binary())),
    }
    return ENVELOPE_BATCH.encode(fields)


def _of_type(columns: dict[str, pa.Array], kind: pa.DataType) -> dict[str, pa.Array]:
    return {name: cells for name, cells in columns.items() if cells.type == kind}


def _joined(columns: dict[str, pa.Array], kind: pa.DataType) -> pa.Array:
    return pa.concat_arrays([pa.nulls(0, kind), *columns.values()])


def _packed(lists: pa.Array) -> pa.Array:
    """Each list of numbers as bytes. A missing list is empty, and a missing number is NaN."""
    numbers = lists.flatten().to_numpy(zero_copy_only=False)
    counts = lists.value_lengths().fill_null(0).to_numpy()
    offsets = PROBABILITY_BYTES * np.append(0, counts.cumsum(dtype=np.int64))
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(numbers)]
    return pa.Array.from_buffers(pa.large_binary(), len(lists), buffers)
