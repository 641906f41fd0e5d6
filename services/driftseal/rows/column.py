"""One column of numbers or text, in the forms that checks count with. Each is made once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.rows.vocabulary import Distinct, Vocabulary

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Places = NDArray[np.intp]


@dataclass(frozen=True)
class Texts:
    """A column of text, as each row's place among its distinct values."""

    names: list[str]  # __MISSING__ stands for null
    codes: Places

    @classmethod
    def of(cls, distinct: Distinct) -> Self:
        """The names are the commonest first, and then by spelling."""
        values = distinct.values
        order = sorted(range(len(values)), key=values.__getitem__)
        order.sort(key=distinct.counts.__getitem__, reverse=True)
        return cls([values[at] for at in order], np.argsort(order).take(distinct.rows))

    @classmethod
    def listing(cls, names: list[str]) -> Self:
        """Without rows, for `like` to name others by."""
        return cls(names, np.zeros(0, np.intp))

    @cached_property
    def counts(self) -> Places:
        return np.bincount(self.codes, minlength=len(self.names))

    @cached_property
    def places(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.names)}

    def at(self, rows: Places | slice) -> "Texts":
        """Some of the rows, under the same names."""
        return Texts(self.names, self.codes[rows])

    def like(self, known: "Texts", ignore_spelling: bool = True) -> "Texts":
        """The same rows under the names of `known`, followed by those that it lacks."""
        places = [known.places.get(name, -1) for name in self.names]
        unknown = [at for at, place in enumerate(places) if place < 0]
        if ignore_spelling:
            for at in unknown:
                places[at] = known._vocabulary.place_of(self.names[at])
        new = [at for at in unknown if places[at] < 0]
        for number, at in enumerate(new):
            places[at] = len(known.names) + number
        names = [*known.names, *(self.names[at] for at in new)]
        return Texts(names, np.array(places, np.intp).take(self.codes))

    def equal(self, name: str) -> Mask:
        is_equal: Mask = self.codes == self.places.get(name, -1)
        return is_equal

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.names, ignore_spelling=True)


class Column:
    """In numbers, NaN stands for a missing value, and infinity for an invalid one."""

    def __init__(self, values: pa.ChunkedArray) -> None:
        self.values = values
        self.is_text: bool = values.type == pa.string()

    def __len__(self) -> int:
        return len(self.values)

    @classmethod
    def of_numbers(cls, numbers: Floats) -> Self:
        return cls(pa.chunked_array([numbers], pa.float64()))

    @classmethod
    def of_missing_numbers(cls, rows: int) -> Self:
        return cls.of_numbers(np.full(rows, np.nan))

    @classmethod
    def of_missing_texts(cls, rows: int) -> Self:
        return cls(pa.chunked_array([pa.nulls(rows, pa.string())]))

    @cached_property
    def numbers(self) -> Floats:
        numbers: Floats = self.values.to_numpy()
        return numbers

    @cached_property
    def ordered(self) -> Floats:
        """The finite numbers, then infinity, then NaN. Checks share it, so none may change it."""
        ordered = self.numbers.copy()
        ordered.sort()
        return ordered

    @cached_property
    def distinct(self) -> Distinct:
        return Distinct.of(self.values)

    @cached_property
    def texts(self) -> Texts:
        return Texts.of(self.distinct)
