"""A user's table, whichever library made it."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.contracts.errors import BadInput

EMBEDDING_COLUMN = "embedding"  # the name that a bare 2-D array goes by
Kind = Literal["numbers", "text", "times"]


@dataclass(frozen=True)
class Frame:
    """Columns are fetched by name, so those that nobody asks for are never converted."""

    names: list[str]
    count: int
    fetch: Callable[[int], Any]
    has_header: bool = True

    @classmethod
    def of(cls, table: Any) -> Self:
        """From pandas, Polars, Arrow, a dict of columns, or a 2-D array of embeddings."""
        if isinstance(table, cls):
            return table
        if isinstance(table, np.ndarray):
            if table.ndim != 2:
                raise BadInput(f"embeddings are a 2-D array with a row for each vector, not one of shape {table.shape}")
            table = {EMBEDDING_COLUMN: table}
        if isinstance(table, Mapping):
            return cls._of_columns(table)
        if hasattr(table, "iloc") and hasattr(table, "columns"):
            series = [column for _, column in table.items()]
            return cls(distinct_names(table.columns.tolist()), len(table), lambda at: _plain(series[at]))
        if not hasattr(table, "__arrow_c_stream__") or not hasattr(table, "columns"):
            raise BadInput(f"expected a pandas, Polars or Arrow table or a 2-D array, not {type(table).__name__}")
        arrow = pa.table(table)
        return cls(distinct_names(arrow.column_names), arrow.num_rows, arrow.column)

    @classmethod
    def _of_columns(cls, table: Mapping[Any, Any]) -> Self:
        columns = list(table.values())
        lengths = {
            len(column) if hasattr(column, "__len__") and not isinstance(column, str) else -1 for column in columns
        }
        if len(lengths) > 1 or -1 in lengths:
            raise BadInput("every column of a dict must be a list or array of the same length")
        return cls(distinct_names(table), max(lengths, default=0), columns.__getitem__)

    def column(self, name: str | None, kind: Kind | None = None) -> Any | None:
        """`kind` is what the caller will make of it, which tells a text file how to read its cells."""
        return None if (place := self.place(name)) is None else self.at(place, kind)

    def at(self, place: int, kind: Kind | None = None) -> Any:
        return self.fetch(place)

    def place(self, name: str | None) -> int | None:
        """By its exact name, or else the only one that differs in case or outer spaces."""
        if name is None:
            return None
        if name in self.names:
            return self.names.index(name)
        alike = [at for at, other in enumerate(self.names) if _folded(other) == _folded(name)]
        return alike[0] if len(alike) == 1 else None

    def take(self, rows: NDArray[np.intp]) -> "Frame":
        return _Part(self.names, len(rows), self.fetch, self.has_header, self, rows)

    def require(self, name: str) -> Any:
        if (column := self.column(name)) is None:
            raise BadInput(f"there is no column {name!r}; the columns are {', '.join(map(repr, self.names[:50]))}")
        return column


@dataclass(frozen=True, eq=False)
class _Part(Frame):
    """Some rows of a frame, read as the whole is."""

    whole: Any = None
    rows: Any = None

    def at(self, place: int, kind: Kind | None = None) -> Any:
        cells = self.whole.at(place, kind)
        if isinstance(cells, list | tuple):
            return [cells[row] for row in self.rows.tolist()]
        return cells[self.rows] if isinstance(cells, np.ndarray) else cells.take(self.rows)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def _plain(series: Any) -> Any:
    if isinstance(series.dtype, np.dtype):
        return series.to_numpy()
    # pandas keeps text in Arrow already, but `pa.array` is slow to find that out.
    return series.array.__arrow_array__() if str(series.dtype) in ("str", "string") else series


def distinct_names(labels: Iterable[Any]) -> list[str]:
    names = [str(label) for label in labels]
    if len(set(names)) < len(names):
        raise BadInput(f"two columns are named {Counter(names).most_common(1)[0][0]!r}")
    return names
