"""Rows, as records of the envelopes topic: batches where those are cheaper, else one a row."""

import math

import numpy as np
import pyarrow as pa

from driftseal.contracts import limits
from driftseal.contracts.avro import ENVELOPE, ENVELOPE_BATCH
from driftseal.rows import layout
from driftseal.rows.batches.reading import claimed_rows, read_batch
from driftseal.rows.batches.unpacking import BatchRows, unpack_batches
from driftseal.rows.batches.writing import write_batch
from driftseal.rows.layout import Layout
from driftseal.rows.to_envelopes import to_envelopes

# The assembler decodes the single envelopes of all monitors together, and each batch by itself.
LEAST_BATCH_ROWS = 100


def to_records(
    rows: pa.Table,
    monitor: str,
    producer_id: str | None,
    sequences: pa.Array,
    most_bytes: int = limits.ENVELOPE_BYTES,
) -> list[bytes]:
    """`rows` must have ids and event times. Only a single envelope can be over `most_bytes`."""
    count = len(rows)
    parts = max(1, math.ceil(rows.nbytes / most_bytes), math.ceil(count / limits.BATCH_ROWS))
    if count < parts * LEAST_BATCH_ROWS or layout.TOPK in rows.schema.names:
        return ENVELOPE.encode_batch(to_envelopes(rows, monitor, producer_id, sequences))
    size = math.ceil(count / parts)
    records = []
    for start in range(0, count, size):
        part = rows.slice(start, size)
        numbers = sequences.slice(start, size)
        record = write_batch(part, monitor, producer_id, numbers)
        is_within_limit = len(record) + part.nbytes <= limits.BATCH_UNPACKED_BYTES
        if len(record) <= most_bytes and is_within_limit:
            records.append(record)
        else:  # its rows are larger than the others
            records += to_records(part, monitor, producer_id, numbers, most_bytes // 2)
    return records


def is_batch(record: bytes) -> bool:
    return record.startswith(ENVELOPE_BATCH.header)


def rows_in(record: bytes) -> int:
    """As it claims. One that is no envelope or batch has none."""
    if is_batch(record):
        return claimed_rows(record)
    return int(record.startswith(ENVELOPE.header))


def cut_record(record: bytes, most_bytes: int = 1) -> list[bytes]:
    """A batch that is over this size, as smaller records: by default, as single envelopes."""
    if not is_batch(record) or len(record) <= most_bytes:
        return [record]
    batch = read_batch(record)
    whole = BatchRows.at(batch, np.arange(len(batch)))
    everything = Layout(
        numeric=_features(batch.columns.numbers, layout.numeric("")),
        categorical=_features(batch.columns.texts, layout.categorical("")),
        embeddings=tuple(layout.embedding_names(batch.columns.arrays)),
    )
    sequences = pa.nulls(len(batch), pa.int64())
    if batch.sequences is not None:
        sequences = pa.array(batch.sequences)
    rows = unpack_batches([whole], everything)
    return to_records(rows, batch.monitor, batch.producer_id, sequences, most_bytes)


def _features(columns: tuple[str, ...], prefix: str) -> tuple[str, ...]:
    return tuple(name.removeprefix(prefix) for name in columns if name.startswith(prefix))
