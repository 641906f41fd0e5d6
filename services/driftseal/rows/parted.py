"""Rows too many to hold at once, which are read a part and a few columns at a time."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import pyarrow as pa

from driftseal.rows.layout import concat_rows

_ROWS_PER_SLICE = 2**17


class Part(Protocol):
    """A table, or one that was put away somewhere."""

    @property
    def schema(self) -> pa.Schema: ...

    @property
    def num_rows(self) -> int: ...

    @property
    def nbytes(self) -> int: ...

    def select(self, columns: list[str], /) -> pa.Table: ...


@dataclass(frozen=True)
class PartedRows:
    schema: pa.Schema  # a part may lack some of its columns
    parts: Sequence[Part]
    put_away: Callable[[pa.Table], Part]  # where parts that are made from these belong

    @classmethod
    def of(cls, parts: Sequence[Part], put_away: Callable[[pa.Table], Part]) -> Self:
        """Of one part or more."""
        return cls(pa.unify_schemas([part.schema for part in parts]), parts, put_away)

    @classmethod
    def in_memory(cls, rows: pa.Table) -> Self:
        starts = range(0, rows.num_rows, _ROWS_PER_SLICE)
        slices = [rows.slice(start, _ROWS_PER_SLICE) for start in starts]
        return cls(rows.schema, slices, lambda table: table)

    @cached_property
    def num_rows(self) -> int:
        return sum(part.num_rows for part in self.parts)

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self.parts)

    def tables(self, columns: Collection[str] | None = None) -> Iterator[pa.Table]:
        """Each part, with those of these columns that any part has. By default, with all."""
        wanted = [name for name in self.schema.names if columns is None or name in columns]
        no_rows = self.schema.empty_table().select(wanted)
        for part in self.parts:
            present = set(part.schema.names)
            table = part.select([name for name in wanted if name in present])
            yield table if present.issuperset(wanted) else concat_rows([no_rows, table])

    def joined(self, tables: Iterable[pa.Table]) -> pa.Table:
        """Rows that were taken from the parts, as one table."""
        return concat_rows(list(tables) or [self.schema.empty_table()]).combine_chunks()

    def after(self, earlier: Sequence[pa.Table]) -> Self:
        return self.of([*earlier, *self.parts], self.put_away)

    def renamed(self, names: Mapping[str, str]) -> Self:
        """Only the columns that are keys of `names`, each under its new name."""
        parts = [_RenamedPart(part, names) for part in self.parts]
        return replace(self, schema=_renamed(self.schema, names), parts=parts)


class _RenamedPart:
    def __init__(self, part: Part, names: Mapping[str, str]) -> None:
        self._part = part
        self._old_names = {new: old for old, new in names.items()}
        self.schema = _renamed(part.schema, names)
        self.num_rows = part.num_rows
        self.nbytes = part.nbytes

    def select(self, columns: list[str]) -> pa.Table:
        table = self._part.select([self._old_names[name] for name in columns])
        return table.rename_columns(columns) if columns else table


def _renamed(schema: pa.Schema, names: Mapping[str, str]) -> pa.Schema:
    return pa.schema(field.with_name(names[field.name]) for field in schema if field.name in names)
