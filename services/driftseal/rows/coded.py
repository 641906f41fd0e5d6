"""A table's columns as arrays to count with. Nothing here depends on the order of the rows."""

from collections.abc import Hashable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftseal.rows import layout
from driftseal.rows.column import Column, Floats, Mask, Places, Texts
from driftseal.rows.sampling import hash_order, thinned
from driftseal.rows.values import one_chunk

_HASHED = (
    layout.numeric(""),
    layout.categorical(""),
    layout.SCORE,
    layout.LABEL,
    layout.MODEL_REVISION,
)


class CodedRows:
    """Each column is converted once, when it is first asked for."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table
        self.count: int = table.num_rows
        self._by_name: dict[str, Column] = {}
        self._by_memory: dict[Hashable, Column] = {}

    @cached_property
    def columns(self) -> dict[str, pa.ChunkedArray]:
        return dict(zip(self.table.schema.names, self.table.columns, strict=True))

    def shared(self, values: pa.ChunkedArray) -> Column:
        """The table's own column or a derived one, with all that other checks have made of it."""
        memory = _memory(values)
        if memory not in self._by_memory:
            self._by_memory[memory] = Column(values)
        return self._by_memory[memory]

    def texts(self, name: str) -> Texts:
        """An absent column is missing in every row."""
        if name not in self.columns:
            return Column.of_missing_texts(self.count).texts
        return self._named(name).texts

    def of_numbers(self, name: str) -> Column:
        """An absent column is missing in every row."""
        if name not in self.columns:
            return Column.of_missing_numbers(self.count)
        return self._named(name)

    def numbers(self, name: str) -> Floats:
        return self.of_numbers(name).numbers

    def sample(self, most: int, among: Mask | None = None) -> Places:
        """Up to `most` rows, chosen and ordered by their features and outputs alone."""
        order = self._order if among is None else self._order[among[self._order]]
        return thinned(order, most)

    def _named(self, name: str) -> Column:
        if name not in self._by_name:
            self._by_name[name] = self.shared(self.columns[name])
        return self._by_name[name]

    @cached_property
    def _order(self) -> Places:
        columns = [self._named(name) for name in sorted(self.columns) if name.startswith(_HASHED)]
        if layout.PROBABILITIES in self.columns:
            columns.append(_first_items(self.columns[layout.PROBABILITIES]))
        return hash_order(columns, self.count)


def _memory(values: pa.ChunkedArray) -> Hashable:
    """Arrow makes a new object whenever a column is asked for, so only its memory identifies it."""
    parts: list[int] = []
    for chunk in values.iterchunks():
        parts += [chunk.offset, len(chunk)]
        parts += [buffer.address for buffer in chunk.buffers() if buffer is not None]
    return values.type.id, *parts


def _first_items(lists: pa.ChunkedArray) -> Column:
    firsts = one_chunk(pc.list_slice(lists, 0, 1, return_fixed_size_list=True))
    values = firsts.values.to_numpy(zero_copy_only=False)
    return Column.of_numbers(np.where(firsts.is_valid(), values, np.nan))
