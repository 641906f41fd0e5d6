"""A table that a server passes, as rows that can wait in the queue."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.contracts.columns import Columns
from driftseal.contracts.limits import BATCH_ROWS
from driftseal.rows import layout
from driftseal.rows.frame import Frame
from driftseal.rows.layout import Layout
from driftseal.rows.normalise import feature_columns, field_columns
from driftseal.rows.times import readable_times
from driftseal.rows.topk import with_binding
from driftseal_client import llm
from driftseal_client.forks import no_fork
from driftseal_client.sending.queue import CHUNK_BYTES, Table

_MAY_BE_VIEWS = (layout.PROBABILITIES, layout.TOPK, layout.VECTOR)
_ROW_FIELDS = {
    layout.LABEL: "label",
    layout.SCORE: "score",
    layout.PROBABILITIES: "probabilities",
    layout.TOPK: "logprobs",
    layout.EXTRACTOR: "extractor",
    layout.ID: "id",
    **{name: name for name in layout.TEXT_FIELDS},
}


@dataclass(frozen=True)
class ArrowTable:
    """Normalised rows that have event times."""

    rows: pa.Table

    def __len__(self) -> int:
        return len(self.rows)

    def event_times(self) -> list[int]:
        times: list[int] = layout.event_times(self.rows).tolist()
        return times

    def records(self) -> list[dict[str, Any]]:
        with no_fork:
            times = self.event_times()
            cells = self.rows.drop_columns(layout.EVENT_TIME).to_pydict(maps_as_pydicts="lossy")
        records: list[dict[str, Any]] = [{"time": time, "features": {}} for time in times]
        for column, values in cells.items():
            for record, value in zip(records, values, strict=True):
                if value is not None:
                    _set_field(record, column, value)
        return records


def _set_field(record: dict[str, Any], column: str, value: Any) -> None:
    if column in _ROW_FIELDS:
        record[_ROW_FIELDS[column]] = value
    elif column == layout.VECTOR:
        record["embedding"] = _floats(value)
    elif column.startswith("embeddings."):
        name, _, part = column.removeprefix("embeddings.").rpartition(".")
        cell = record.setdefault("embeddings", {}).setdefault(name, {})
        cell[part] = _floats(value) if part == "vector" else value
    elif column.startswith((layout.numeric(""), layout.categorical(""))):
        record["features"][column.partition(".")[2]] = value


def _floats(vector: bytes) -> NDArray[np.float32]:
    return np.frombuffer(vector, "<f4", len(vector) // 4)


def cut_into_chunks(rows: pa.Table, default_time: int) -> list[tuple[Table, int]]:
    """Parts that are sent one at a time, each with its size."""
    if layout.EVENT_TIME not in rows.schema.names:
        stamp = pa.scalar(default_time, layout.TIMESTAMP)
        rows = rows.append_column(layout.EVENT_TIME, pa.repeat(stamp, len(rows)))
    row_size = rows.nbytes // len(rows) + 1
    chunk_rows = max(1, min(BATCH_ROWS, CHUNK_BYTES // row_size))
    parts = [rows.slice(start, chunk_rows) for start in range(0, len(rows), chunk_rows)]
    return [(ArrowTable(part), row_size * len(part)) for part in parts]


def copy_rows(
    frame: Frame,
    allowlist: Layout,
    columns: Columns,
    binding: Mapping[str, str],
    default_time: int | None,
) -> pa.Table:
    """Rows that share no memory with the caller's table. Those without a readable time are gone."""
    found = feature_columns(frame, allowlist)
    without_time = columns.model_copy(update={"time": None})
    found |= field_columns(frame, allowlist, without_time)
    if binding and layout.TOPK in found:
        found[layout.TOPK] = with_binding(found[layout.TOPK], llm.USUAL_BINDING | dict(binding))
    for name in found.keys() & {*_MAY_BE_VIEWS, *map(layout.named_vector, allowlist.embeddings)}:
        found[name] = pa.concat_arrays([found[name]])  # a copy
    given_times = frame.column(columns.time, "times")
    if given_times is not None:
        times = readable_times(given_times, str(columns.time))
        rows = pa.table(found | {layout.EVENT_TIME: times})
        return rows.filter(times.is_valid()) if times.null_count else rows
    if default_time is not None:
        stamp = pa.scalar(default_time, layout.TIMESTAMP)
        found[layout.EVENT_TIME] = pa.repeat(stamp, frame.count)
    return layout.make_rows(found, frame.count)
