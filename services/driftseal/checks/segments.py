"""A policy's segments, cut from rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.contracts.names import WHOLE_WINDOW
from driftseal.rows import layout
from driftseal.rows.cut import groups
from driftseal.rows.parted import Part, PartedRows
from driftseal.rows.vocabulary import Vocabulary


class Segments:
    """Each listed value of a column is a segment, named as in "region=eu"."""

    def __init__(self, segments: Mapping[str, Sequence[str]]) -> None:
        """`segments` has the listed values of each column."""
        self._columns = {
            name: Vocabulary(values, ignore_spelling=True) for name, values in segments.items()
        }

    def cut(self, rows: pa.Table) -> Iterator[tuple[str, pa.Table]]:
        """The whole window, then every declared segment, even an empty one."""
        yield WHOLE_WINDOW, rows
        yield from self.of_table(rows)

    def of_table(self, rows: pa.Table) -> Iterator[tuple[str, pa.Table]]:
        """Every declared segment, even an empty one."""
        for column in sorted(self._columns):
            yield from self._by_value(rows, column)

    def of_parts(self, rows: PartedRows) -> Iterator[tuple[str, PartedRows]]:
        """As `of_table`. Each column's segments are cut in one pass, and put away."""
        for column in sorted(self._columns):
            parts: dict[str, list[Part]] = {}
            for table in rows.tables():
                for segment, own_rows in self._by_value(table, column):
                    parts.setdefault(segment, [])
                    if own_rows.num_rows:
                        parts[segment].append(rows.put_away(own_rows))
            for segment, own_parts in parts.items():
                yield segment, replace(rows, parts=own_parts)

    def one(self, rows: pa.Table, segment: str) -> pa.Table:
        """The rows of one segment, or all for the whole window."""
        for column, vocabulary in self._columns.items():
            for at, value in enumerate(vocabulary.values):
                if segment == f"{column}={value}":
                    return rows.filter(self._codes(rows, column) == at)
        return rows

    @property
    def columns(self) -> list[str]:
        """Those of a window that the segments are cut by."""
        return list(map(layout.categorical, self._columns))

    def outside(self, parts: Iterable[pa.Table]) -> dict[str, int]:
        """For each segment column, the rows that fall in none of its segments."""
        counts = dict.fromkeys(sorted(self._columns), 0)
        for rows in parts:
            for column in counts:
                is_outside = self._codes(rows, column) < 0
                counts[column] += int(is_outside.sum())
        return counts

    def _by_value(self, rows: pa.Table, column: str) -> Iterator[tuple[str, pa.Table]]:
        members = dict(groups(self._codes(rows, column)))
        for at, value in enumerate(self._columns[column].values):
            own_rows = rows.take(members[at]) if at in members else rows.slice(0, 0)
            yield f"{column}={value}", own_rows

    def _codes(self, rows: pa.Table, column: str) -> NDArray[np.int64]:
        if layout.categorical(column) not in rows.schema.names:
            return np.full(rows.num_rows, -1)
        return self._columns[column].codes(rows[layout.categorical(column)])
