"""Rows as Parquet bytes, and back."""

import pyarrow as pa
import pyarrow.parquet as pq

from driftseal.rows import layout

_CELLS_AT_ONCE = 16_384  # Arrow's own 1,024 make writing an eighth slower


def to_parquet(rows: pa.Table) -> bytes:
    texts = [field.name for field in rows.schema if field.type == pa.string()]
    repetitive = [name for name in texts if name not in (layout.ID, layout.TRACE_ID)]
    sink = pa.BufferOutputStream()
    pq.write_table(
        rows,
        sink,
        compression="lz4",
        use_dictionary=repetitive,
        write_statistics=False,
        write_batch_size=_CELLS_AT_ONCE,
        use_compliant_nested_type=False,
    )
    data: bytes = sink.getvalue().to_pybytes()
    return data


def from_parquet(data: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(data), pre_buffer=False).read(use_threads=False)
