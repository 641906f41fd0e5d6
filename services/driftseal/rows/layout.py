"""The columns of a window. A column that no row supplied is left out of the table."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal_client.rows.layout import Layout as Layout

ID = "id"
EVENT_TIME = "event_time"  # timestamp, microseconds, UTC
MODEL_REVISION = "model_revision"
TRACE_ID = "trace_id"
PRODUCER = "producer_id"
LABEL = "output.label"  # text, as a categorical feature; or __ABSTAINED__ or __ERROR__
SCORE = "output.score"  # float64, as a numeric feature
PROBABILITIES = "output.probabilities"  # list of float64
TOPK = "topk"  # as in the envelope: binding, positions, unusable
EXTRACTOR = "embedding.extractor"
VECTOR = "embedding.vector"  # little-endian float32 bytes
REFERENCE_WINDOW = "reference_window"  # in a baseline: which ordinary window the row came from
ROW_NUMBER = "row_number"  # in a table that is checked by hand: the row's place in it, from 0

# The envelope's optional text fields. Each is kept in a column of the same name.
TEXT_FIELDS = (MODEL_REVISION, TRACE_ID)

TIMESTAMP = pa.timestamp("us", "UTC")


def numeric(name: str) -> str:
    """A numeric feature's column: float64, with NaN for missing and infinity for invalid."""
    return f"numeric.{name}"


def categorical(name: str) -> str:
    """A categorical feature's column: text, with null for missing and __INVALID__ for invalid."""
    return f"categorical.{name}"


def user_name(column: str) -> str:
    """A feature's own name, or the name of any other column."""
    kind, _, name = column.partition(".")
    return name if kind in ("numeric", "categorical") else column


def named_vector(name: str) -> str:
    """A named embedding's column that is like `VECTOR`."""
    return f"embeddings.{name}.vector"


def named_extractor(name: str) -> str:
    """A named embedding's column that is like `EXTRACTOR`."""
    return f"embeddings.{name}.extractor"


def is_extractor(column: str) -> bool:
    is_named = column.startswith("embeddings.") and column.endswith(".extractor")
    return is_named or column == EXTRACTOR


def embedding_names(columns: Iterable[str]) -> list[str]:
    """The named embeddings that have their vectors among these columns."""
    matches = (re.fullmatch(r"embeddings\.(.*)\.vector", column, re.DOTALL) for column in columns)
    return [match[1] for match in matches if match]


NOTHING = Layout(output=False, topk=False, embedding=False)


def make_rows(columns: dict[str, pa.Array], count: int) -> pa.Table:
    """A table that keeps its row count even when every column is absent."""
    return pa.table(columns or {ID: pa.nulls(count, pa.string())})


def stack(tables: list[pa.Table]) -> pa.Table:
    """One table after another, with nulls where a table lacks a column."""
    schema = tables[0].schema
    alike = all(table.schema == schema for table in tables[1:])  # far cheaper to see than to unify
    return pa.concat_tables(tables, promote_options="none" if alike else "default")


def concat_rows(tables: list[pa.Table]) -> pa.Table:
    """As `stack`, but an absent number is NaN, as the layout has it."""
    if not tables:
        return make_rows({}, 0)
    rows = stack(tables)
    if all(table.num_columns == rows.num_columns for table in tables):
        return rows
    for index, field in enumerate(rows.schema):
        if field.type == pa.float64() and rows.column(index).null_count:
            rows = rows.set_column(index, field.name, rows.column(index).fill_null(np.nan))
    return rows


def numbers(rows: pa.Table, column: str) -> NDArray[np.float64]:
    values: NDArray[np.float64] = rows[column].to_numpy()
    return values


def event_times(rows: pa.Table) -> NDArray[np.int64]:
    """In microseconds since 1970."""
    times: NDArray[np.int64] = rows[EVENT_TIME].cast(pa.int64()).to_numpy()
    return times
