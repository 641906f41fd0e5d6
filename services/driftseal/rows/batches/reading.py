"""A batch record from untrusted bytes. Every size is checked against the bytes that came."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.contracts import limits
from driftseal.contracts.avro import ENVELOPE_BATCH
from driftseal.contracts.names import INVALID
from driftseal.rows.batches.cells import read_bytes, read_texts
from driftseal.rows.values import bounded, cell_lengths

_MISSING_TEXT = pa.nulls(1, pa.string())
_INVALID_TEXT = pa.array([INVALID])
_OBJECT_BYTES = 4_000
_NAME_BYTES = 80


class BadBatch(Exception):
    """None of its rows can be used. `monitor` is None unless the record is sound Avro."""

    def __init__(self, reason: str, monitor: str | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.monitor = monitor


class ColumnNames(NamedTuple):
    numbers: tuple[str, ...]
    texts: tuple[str, ...]
    arrays: tuple[str, ...]


@dataclass(frozen=True, slots=True, eq=False)
class EnvelopeBatch:
    """Its matrices have a line for each column, and are views of the record's bytes."""

    monitor: str
    producer_id: str | None
    sequences: NDArray[np.int64] | None
    times: NDArray[np.int64]
    ids: pa.Array
    columns: ColumnNames
    numbers: NDArray[np.float64]
    dictionary: pa.Array  # of bounded texts
    codes: NDArray[np.uint32]  # all within the dictionary
    arrays: pa.Array  # of bytes, column after column
    size: int  # at most, in bytes, once each text is written out

    def __len__(self) -> int:
        return len(self.times)

    @property
    def held_bytes(self) -> int:
        """Its size, with the objects that hold it. In a batch of few rows, those are most."""
        return self.size + _OBJECT_BYTES + _NAME_BYTES * sum(map(len, self.columns))

    def array_column(self, place: int) -> pa.Array:
        return self.arrays.slice(place * len(self), len(self))


def read_batch(record: bytes) -> EnvelopeBatch:
    """Raises `BadBatch`."""
    fields = ENVELOPE_BATCH.decode(record)
    if fields is None:
        raise BadBatch("undecodable")
    try:
        batch = _from_fields(fields, len(record))
    except ValueError:
        raise BadBatch("bad_batch", fields["monitor"]) from None
    if batch.size > limits.BATCH_UNPACKED_BYTES:
        raise BadBatch("oversized_batch", batch.monitor)
    return batch


def claimed_rows(record: bytes) -> int:
    """What a record counts for, even if it is damaged: 1 unless its count can be believed."""
    match ENVELOPE_BATCH.decode_first(record, 2):
        case [_, int(count)] if 0 < count <= limits.BATCH_ROWS:
            return count
    return 1


def _from_fields(fields: dict[str, Any], record_bytes: int) -> EnvelopeBatch:
    """Raises `ValueError` unless every column has a name of its own, and a cell in each row."""
    count = fields["count"]
    if not 0 < count <= limits.BATCH_ROWS:
        raise ValueError("the count is out of range")
    columns = ColumnNames(
        tuple(fields["number_columns"]),
        tuple(fields["text_columns"]),
        tuple(fields["array_columns"]),
    )
    if len(set().union(*columns)) < sum(map(len, columns)):
        raise ValueError("a column comes twice")
    ids = read_texts(fields["ids"])
    arrays = read_bytes(fields["arrays"])
    if len(ids) != count or len(arrays) != count * len(columns.arrays):
        raise ValueError("a column has too few or too many cells")
    sequences = None
    if fields["sequences"] is not None:
        sequences = np.frombuffer(fields["sequences"], "<i8").reshape(count)

    # With these two at its ends, -1 and every code that is out of range have a place.
    entries = bounded(read_texts(fields["dictionary"]))
    dictionary = pa.concat_arrays([_MISSING_TEXT, entries, _INVALID_TEXT])
    codes = np.frombuffer(fields["codes"], "<u4").reshape(len(columns.texts), count) + 1
    np.minimum(codes, len(dictionary) - 1, out=codes)
    lengths = cell_lengths(dictionary)
    text_bytes = int(lengths.max()) * codes.size
    if text_bytes > record_bytes:  # only then is a count worth more than that bound
        text_bytes = int(lengths.take(codes).sum())
    return EnvelopeBatch(
        monitor=fields["monitor"],
        producer_id=fields["producer_id"],
        sequences=sequences,
        times=np.frombuffer(fields["event_times"], "<i8").reshape(count),
        ids=ids.fill_null("") if ids.null_count else ids,
        columns=columns,
        numbers=np.frombuffer(fields["numbers"], "<f8").reshape(len(columns.numbers), count),
        dictionary=dictionary,
        codes=codes,
        arrays=arrays,
        size=record_bytes + text_bytes,
    )
