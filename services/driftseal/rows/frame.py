"""A user's table, whichever library made it."""

import copy
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.contracts.errors import BadInput
from driftseal.rows.parts import folded, part_of_column, splits
from driftseal.rows.values import python_cells

EMBEDDING_COLUMN = "embedding"  # the name that a 2-D array goes by as a whole
UNNAMED_INDEX = "index"
Kind = Literal["numbers", "text", "times"]

_MOST_MIXED_COLUMNS = 64
_FEW_COLUMNS = 8


@dataclass(frozen=True)
class Frame:
    """Columns are fetched by name, so those that nobody asks for are never converted."""

    names: list[str]
    count: int
    fetch: Callable[[int], Any]
    has_header: bool = True
    row_labels: str | None = None
    """The column that an index without a name became. It is no feature."""

    @staticmethod
    def of(table: Any) -> "Frame":
        """From pandas, Polars, Arrow, NumPy, a dict of columns, or a list of dicts.

        Raises `BadInput` for anything else.
        """
        if isinstance(table, Frame):
            return table
        if isinstance(table, np.ndarray):
            return _of_array(table)
        if isinstance(table, Mapping):
            return _of_columns(table)
        if is_records(table):
            return _of_records(table)
        if hasattr(table, "collect_schema") and hasattr(table, "collect"):  # Polars's LazyFrame
            table = table.collect()
        if hasattr(table, "to_frame"):  # a Series
            table = table.to_frame()
        if hasattr(table, "iloc"):
            return _of_pandas(table)
        return _of_arrow(table)

    @property
    def is_array(self) -> bool:
        return isinstance(self, _Matrix)

    def has(self, name: str | None) -> bool:
        """Whether `column` gives something for this name."""
        return self.place(name) is not None or self._container(name) is not None

    def column(self, name: str | None, kind: Kind | None = None) -> Any | None:
        """A column, or a part of its cells such as `user.age`. None if there is neither.

        `kind` is what the caller will make of it, which tells a text file how to read its cells.
        """
        place = self.place(name)
        if place is not None:
            return self.at(place, kind)
        container = self._container(name)
        if container is None:
            return None
        place, path = container
        return part_of_column(self.at(place, "text"), path)

    def spread_fields(self, name: str) -> list[str]:
        """The fields of an object that a file spreads over columns, as `age` for `user.age`."""
        prefix = f"{name}."
        return [other.removeprefix(prefix) for other in self.names if other.startswith(prefix)]

    def objects(self, name: str | None) -> Any | None:
        """As `column`, but an object that is spread over columns is gathered into dicts again."""
        if name is None or self.has(name):
            return self.column(name)
        fields = self.spread_fields(name)
        if not fields:
            return None
        columns = [python_cells(self.column(f"{name}.{field}")) for field in fields]
        gathered = []
        for values in zip(*columns, strict=True):
            is_absent = all(value is None for value in values)
            gathered.append(None if is_absent else dict(zip(fields, values, strict=True)))
        return gathered

    def require(self, name: str) -> Any:
        """As `column`, but raises `BadInput` if there is none."""
        column = self.column(name)
        if column is None:
            names = ", ".join(map(repr, self.names[:50]))
            raise BadInput(f"there is no column {name!r}; the columns are {names}")
        return column

    def at(self, place: int, kind: Kind | None = None) -> Any:
        """The column at a place that `place` gave."""
        return self.fetch(place)

    def place(self, name: str | None) -> int | None:
        """By its exact name, or else the only one that differs in case or outer spaces."""
        if name is None:
            return None
        if name in self._places:
            return self._places[name]
        alike = self._folded_places.get(folded(name), [])
        return alike[0] if len(alike) == 1 else None

    def take(self, rows: NDArray[np.intp]) -> "Frame":
        """A frame of the rows at these positions."""
        return _ChosenRows(
            names=self.names,
            count=len(rows),
            fetch=self.fetch,
            has_header=self.has_header,
            row_labels=self.row_labels,
            whole=self,
            rows=rows,
        )

    def copy(self) -> "Frame":
        """One that later changes to the user's table do not reach."""
        columns = [copy.deepcopy(self.fetch(place)) for place in range(len(self.names))]
        return Frame(self.names, self.count, columns.__getitem__)

    def _container(self, name: str | None) -> tuple[int, str] | None:
        for column, path in splits(name or ""):
            place = self.place(column)
            if place is not None:
                return place, path
        return None

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    @cached_property
    def _folded_places(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for place, name in enumerate(self.names):
            places[folded(name)].append(place)
        return places


@dataclass(frozen=True, eq=False)
class _ChosenRows(Frame):
    """Some rows of a frame, read as the whole is."""

    whole: Any = None
    rows: Any = None

    def at(self, place: int, kind: Kind | None = None) -> Any:
        cells = self.whole.at(place, kind)
        if isinstance(cells, list | tuple):
            return [cells[row] for row in self.rows.tolist()]
        return cells[self.rows] if isinstance(cells, np.ndarray) else cells.take(self.rows)

    def place(self, name: str | None) -> int | None:
        place: int | None = self.whole.place(name)
        return place


@dataclass(frozen=True, eq=False)
class _Matrix(Frame):
    """A 2-D array, which a policy may read as vectors or as `column1`, `column2` and so on."""

    matrix: Any = None

    def at(self, place: int, kind: Kind | None = None) -> Any:
        return self.matrix[:, place - 1] if place else self.matrix

    @cached_property
    def _places(self) -> dict[str, int]:
        names = [EMBEDDING_COLUMN, *numbered_names(self.matrix.shape[1])]
        return {name: place for place, name in enumerate(names)}

    @cached_property
    def _folded_places(self) -> dict[str, list[int]]:
        return {name: [place] for name, place in self._places.items()}

    def copy(self) -> Frame:
        return _of_array(self.matrix.copy())


def is_records(table: Any) -> bool:
    """Whether it is a list of rows, each a dict. Dicts that hold only lists are tables."""
    if not isinstance(table, list | tuple) or not table or not isinstance(table[0], Mapping):
        return False
    return any(_length(value) is None for value in table[0].values())


def numbered_names(count: int) -> list[str]:
    return [f"column{number}" for number in range(1, count + 1)]


def distinct_names(labels: Iterable[Any]) -> list[str]:
    """The labels as text. The levels of one from a pandas MultiIndex are joined with dots."""
    names = list(map(_label_text, labels))
    if len(set(names)) < len(names):
        [(repeated, _)] = Counter(names).most_common(1)
        raise BadInput(f"two columns are named {repeated!r}")
    return names


def _label_text(label: Any) -> str:
    if isinstance(label, tuple):
        return ".".join(str(level) for level in label if str(level))
    return str(label)


def _of_columns(table: Mapping[Any, Any]) -> Frame:
    columns = list(table.values())
    count = _length(columns[0]) if columns else 0
    rule = "every column of a dict must be a list or array of the same length"
    for name, column in table.items():
        length = _length(column)
        if length is None:
            raise BadInput(f"{rule}: {name!r} is neither")
        if length != count:
            first = next(iter(table))
            raise BadInput(f"{rule}: {name!r} has {length:,}, but {first!r} has {count:,}")
    return Frame(distinct_names(table), count or 0, lambda place: _plain(columns[place]))


def _length(column: Any) -> int | None:
    is_column = hasattr(column, "__len__") and not isinstance(column, str | bytes | Mapping)
    return len(column) if is_column else None


def _of_records(rows: Sequence[Any]) -> Frame:
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping):
            raise BadInput(f"item {number:,} is a {type(row).__name__}, where the rows are dicts")
    keys = list(dict.fromkeys(chain.from_iterable(rows)))
    return Frame(distinct_names(keys), len(rows), lambda at: [row.get(keys[at]) for row in rows])


def _of_array(array: NDArray[Any]) -> Frame:
    if array.dtype.names and array.ndim == 1:
        return _of_columns({name: array[name] for name in array.dtype.names})
    if array.ndim != 2:
        raise BadInput(
            f"embeddings are a 2-D array with a row for each vector, not one of shape {array.shape}"
        )
    names = numbered_names(array.shape[1]) if _has_unlike_columns(array) else [EMBEDDING_COLUMN]
    return _Matrix(names, len(array), lambda _: array, matrix=array)


def _has_unlike_columns(array: NDArray[Any]) -> bool:
    """An embedding's dimensions are fractions on one scale. A table's columns seldom are."""
    if array.dtype.kind not in "fiub" or array.shape[1] == 1:
        return True
    if array.shape[1] > _MOST_MIXED_COLUMNS:
        return False
    sample = array[:1_000].astype(np.float64)
    sample = sample[np.isfinite(sample).all(axis=1)]
    if len(sample) < 2:
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        low, high = np.percentile(sample, [10, 90], axis=0)
        scales = high - low
    varies = np.ptp(sample, axis=0) > 0
    is_whole = (sample == sample.round()).all(axis=0)
    if (is_whole & varies).any():
        return True
    scales = scales[scales > 0]
    widest_ratio = 10 if array.shape[1] <= _FEW_COLUMNS else 100  # principal components differ too
    return bool(len(scales) and scales.max() > widest_ratio * scales.min())


def _of_pandas(table: Any) -> Frame:
    """An index is a column if it has a name or holds times."""
    labels = table.columns.tolist()
    columns = [column for _, column in table.items()]
    row_labels = None
    for level, name in enumerate(table.index.names):
        index = table.index.get_level_values(level)
        if name is None and index.dtype.kind == "M" and UNNAMED_INDEX not in labels:
            name = row_labels = UNNAMED_INDEX
        if name is not None and name not in labels:
            labels.append(name)
            columns.append(index.to_series())
    names = distinct_names(labels)
    return Frame(names, len(table), lambda place: _plain(columns[place]), row_labels=row_labels)


def _of_arrow(table: Any) -> Frame:
    if hasattr(table, "to_table"):  # a dataset
        table = table.to_table()
    if not hasattr(table, "__arrow_c_stream__"):
        raise BadInput(
            "expected a pandas, Polars or Arrow table, a list of dicts or a 2-D array, "
            f"not {type(table).__name__}"
        )
    try:
        arrow = pa.table(table)
    except (pa.ArrowException, TypeError) as error:
        raise BadInput(
            f"Arrow cannot read this {type(table).__name__} as a table ({error}). "
            "If a column has a type that Arrow lacks, such as Int128, cast it to Int64 or Float64"
        ) from None
    row_labels = None
    for field in arrow.schema:
        if field.name.startswith("__index_level_"):  # how pandas stores an index without a name
            if pa.types.is_timestamp(field.type) and UNNAMED_INDEX not in arrow.schema.names:
                row_labels = UNNAMED_INDEX
                arrow = arrow.append_column(row_labels, arrow[field.name])
            arrow = arrow.drop_columns(field.name)
    names = distinct_names(arrow.column_names)
    return Frame(
        names, arrow.num_rows, lambda at: _takeable(arrow.column(at)), row_labels=row_labels
    )


def _takeable(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Polars gives text as string views, from which Arrow cannot take rows."""
    wanted = _without_views(column.type)
    return column if wanted == column.type else column.cast(wanted)


def _without_views(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_without_views(field.type)) for field in kind])
    if pa.types.is_large_list(kind):
        return pa.large_list(_without_views(kind.value_type))
    if pa.types.is_list(kind):
        return pa.list_(_without_views(kind.value_type))
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(_without_views(kind.value_type), kind.list_size)
    return {pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}.get(kind, kind)


def _plain(column: Any) -> Any:
    """A pandas column as NumPy or Arrow, where that loses nothing. Any other is left as it is."""
    if not hasattr(column, "iloc"):
        return column
    if isinstance(column.dtype, np.dtype):
        return column.to_numpy()
    if hasattr(column.dtype, "pyarrow_dtype") or str(column.dtype) in ("str", "string"):
        return column.array.__arrow_array__()  # `pa.array` is slow to find that it is Arrow
    return column
