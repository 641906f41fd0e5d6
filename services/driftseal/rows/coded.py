"""A table's columns as arrays to count with. Nothing here depends on the order of the rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.contracts.names import MISSING
from driftseal.rows import layout
from driftseal.rows.values import one_chunk
from driftseal.rows.vocabulary import Vocabulary

Mask = NDArray[np.bool_]
Places = NDArray[np.intp]

_FEATURES = (layout.numeric(""), layout.categorical(""))
_ODD = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


@dataclass(frozen=True)
class Texts:
    """A column of text, as each row's place among its distinct values."""

    names: list[str]  # __MISSING__ stands for null
    codes: Places

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> Self:
        """The names are the commonest first, and then by spelling."""
        values = one_chunk(column)
        encoded = (values.fill_null(MISSING) if values.null_count else values).dictionary_encode()
        codes = encoded.indices.to_numpy()
        if len(encoded.dictionary) == 1:  # as a small window's revision is, so it must be cheap
            return cls(encoded.dictionary.to_pylist(), codes.astype(np.intp))
        by_spelling = pc.sort_indices(encoded.dictionary).to_numpy()
        order = by_spelling[np.argsort(-np.bincount(codes)[by_spelling], kind="stable")]
        return cls(encoded.dictionary.take(order).to_pylist(), order.argsort().take(codes))

    @cached_property
    def counts(self) -> Places:
        return np.bincount(self.codes, minlength=len(self.names))

    @cached_property
    def places(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.names)}

    def like(self, known: "Texts", ignore_spelling: bool = True) -> "Texts":
        """The same rows under the names of `known`, followed by those that it lacks."""
        places = np.array([known.places.get(name, -1) for name in self.names], np.intp)
        unknown = np.flatnonzero(places < 0)
        if len(unknown) and ignore_spelling:
            spellings = pa.chunked_array([[self.names[at] for at in unknown]], pa.string())
            places[unknown] = known._vocabulary.codes(spellings)
            unknown = np.flatnonzero(places < 0)
        places[unknown] = len(known.names) + np.arange(len(unknown))
        return Texts([*known.names, *(self.names[at] for at in unknown)], places.take(self.codes))

    def equal(self, name: str) -> Mask:
        is_equal: Mask = self.codes == self.places.get(name, -1)
        return is_equal

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.names, ignore_spelling=True)


class CodedRows:
    """Each column is converted once, when it is first asked for."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table
        self.count: int = table.num_rows
        self._texts: dict[str, Texts] = {}
        self._numbers: dict[str, NDArray[np.float64]] = {}

    @cached_property
    def columns(self) -> dict[str, pa.ChunkedArray]:
        return dict(zip(self.table.schema.names, self.table.columns, strict=True))

    def texts(self, column: str) -> Texts:
        """An absent column is missing in every row."""
        if column not in self._texts:
            if column in self.columns:
                self._texts[column] = Texts.of(self.columns[column])
            else:
                self._texts[column] = Texts([MISSING], np.zeros(self.count, np.intp))
        return self._texts[column]

    def numbers(self, column: str) -> NDArray[np.float64]:
        """An absent column is missing in every row."""
        if column not in self._numbers:
            if column in self.columns:
                self._numbers[column] = self.columns[column].to_numpy()
            else:
                self._numbers[column] = np.full(self.count, np.nan)
        return self._numbers[column]

    def read(self, column: pa.ChunkedArray) -> Texts | NDArray[np.float64]:
        """One of the table's own columns, or one that was derived from them."""
        if column.type != pa.string():
            numbers: NDArray[np.float64] = column.to_numpy()
            return numbers
        for name, texts in self._texts.items():
            if name in self.columns and self.columns[name].equals(column):
                return texts
        return Texts.of(column)

    def sample(self, most: int, among: Mask | None = None) -> Places:
        """Up to `most` rows, chosen and ordered by their values alone."""
        order = self._order if among is None else self._order[among[self._order]]
        if len(order) <= most:
            return order
        return order[np.arange(most) * len(order) // most]

    @cached_property
    def _order(self) -> Places:
        """By a hash of each row's features and outputs. Equal rows keep their order."""
        hashes = np.zeros(self.count, np.uint64)
        for column in sorted(self.columns):
            values = self._hashed(column)
            if values is not None:
                hashes ^= values.view(np.uint64)
                hashes ^= hashes >> _HALF
                hashes *= _ODD
        low_bits = np.uint64(2 ** self.count.bit_length() - 1)
        keys = (hashes & ~low_bits) | np.arange(self.count, dtype=np.uint64)
        keys.sort()  # far faster than a stable argsort
        return (keys & low_bits).astype(np.intp)

    def _hashed(self, column: str) -> NDArray[np.float64] | NDArray[np.int64] | None:
        if column == layout.PROBABILITIES:
            firsts = pc.list_slice(self.columns[column], 0, 1, return_fixed_size_list=True)
            values = one_chunk(firsts).values.to_numpy(zero_copy_only=False)
            return np.where(one_chunk(firsts).is_valid(), values, np.nan)
        if not column.startswith((*_FEATURES, layout.SCORE, layout.LABEL, layout.MODEL_REVISION)):
            return None
        if self.columns[column].type == pa.string():
            return self.texts(column).codes.astype(np.int64, copy=False)
        return self.numbers(column)
