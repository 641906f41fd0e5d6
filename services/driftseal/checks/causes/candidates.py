"""The slices of one term that a search tries: common values of text, and ranges of numbers."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftseal.checks.slice import Term
from driftseal.detectors import bitsets
from driftseal.detectors.rank_correlation import octiles
from driftseal.rows import layout
from driftseal.rows.behaviour import OF_RESPONSES
from driftseal.rows.coded import CodedRows
from driftseal.rows.column import Mask

FEWEST_ROWS = 5  # in a slice

_MOST_VALUES = 100  # of one column
SOURCES = (layout.MODEL_REVISION, layout.PRODUCER)


class Side:
    """One table's rows in the sets that slices are made of. Those of numbers are kept."""

    def __init__(self, rows: CodedRows, most: int | None = None) -> None:
        """Of a table with more than `most` rows, a sample is counted."""
        self.rows = rows
        self.places = rows.sample(most) if most and rows.count > most else slice(None)
        self.count = min(rows.count, most or rows.count)
        self._cuts: dict[str, NDArray[np.float64]] = {}
        self._codes: dict[str, NDArray[np.signedinteger]] = {}
        self._below: dict[str, bitsets.Bits] = {}

    def cuts(self, column: str) -> NDArray[np.float64]:
        """Its distinct octiles, between minus and plus infinity."""
        if column not in self._cuts:
            values = self.rows.numbers(column)[self.places]
            inner = octiles(np.sort(values[np.isfinite(values)]))
            self._cuts[column] = np.unique([-np.inf, *inner[np.isfinite(inner)], np.inf])
        return self._cuts[column]

    def below(self, column: str, cuts: NDArray[np.float64]) -> bitsets.Bits:
        """The rows under each cut. A column must always be given the same cuts."""
        if column not in self._below:
            values = self.rows.numbers(column)[self.places]
            self._below[column] = bitsets.pack(values < cuts[:, None])
        return self._below[column]

    def equal(self, column: str, values: Sequence[str]) -> bitsets.Bits:
        """No rows, and then the rows with each value."""
        texts = self.rows.texts(column)
        if column not in self._codes:
            narrowest = np.min_scalar_type(-len(texts.names))  # which compares fastest
            self._codes[column] = texts.codes[self.places].astype(narrowest)
        codes = self._codes[column]
        wanted = np.array([-1, *(texts.places.get(value, -1) for value in values)], codes.dtype)
        return bitsets.pack(codes == wanted[:, None])

    def pack(self, mask: Mask) -> bitsets.Bits:
        return bitsets.pack(mask[self.places])


class _Column(NamedTuple):
    name: str
    first_set: int
    values: list[str]  # of text
    cuts: NDArray[np.float64]  # of numbers


class Candidates:
    """Each candidate is the rows of one set less those of another, which that one holds.

    So the 36 ranges between a column's nine cuts are counted with nine sets.
    """

    def __init__(self, live: Side, reference: Side | None) -> None:
        self.columns = _columns(live, reference or live)
        self.live_sets = self._sets(live)
        self.reference_sets = self._sets(reference) if reference else None
        lower = [np.zeros(0, np.intp)]
        upper = [np.zeros(0, np.intp)]
        for column in self.columns:
            lows, highs = _ranges(len(column.cuts))
            if column.values:
                highs = np.arange(1, len(column.values) + 1)
                lows = np.zeros_like(highs)
            lower.append(column.first_set + lows)
            upper.append(column.first_set + highs)
        self._lower = np.concatenate(lower)
        self._upper = np.concatenate(upper)
        self.column_of = np.repeat(np.arange(len(self.columns)), [len(each) for each in lower[1:]])
        self.is_text = np.array([bool(each.values) for each in self.columns], bool)[self.column_of]

    def count(self, sets: bitsets.Bits, among: bitsets.Bits) -> NDArray[np.int64]:
        """How many of the rows `among` each candidate has, by one side's `sets`."""
        sizes = bitsets.count_shared(sets, among[None])[:, 0]
        return sizes[self._upper] - sizes[self._lower]

    def outside_of(self, names: Sequence[str]) -> Mask:
        """The candidates that are of none of these columns."""
        return np.array([each.name not in names for each in self.columns], bool)[self.column_of]

    def term(self, candidate: int) -> Term:
        column = self.columns[self.column_of[candidate]]
        lower = self._lower[candidate] - column.first_set
        upper = self._upper[candidate] - column.first_set
        if column.values:
            return Term(column=column.name, value=column.values[upper - 1])
        return Term.between(column.name, column.cuts[lower], column.cuts[upper])

    def _sets(self, side: Side) -> bitsets.Bits:
        sets = [side.pack(np.zeros(side.rows.count, bool))[None][:0]]
        for column in self.columns:
            if column.values:
                sets.append(side.equal(column.name, column.values))
            else:
                sets.append(side.below(column.name, column.cuts))
        return np.concatenate(sets)


@cache
def _ranges(cuts: int) -> tuple[NDArray[np.intp], ...]:
    return np.triu_indices(cuts, 1)


def _columns(live: Side, for_cuts: Side) -> list[_Column]:
    present = set(live.rows.columns) - OF_RESPONSES
    categorical = sorted(name for name in present if name.startswith(layout.categorical("")))
    numeric = sorted(name for name in present if name.startswith(layout.numeric("")))
    sources = [name for name in SOURCES if name in present]
    columns = []
    first_set = 0
    # Of two slices with the same rows the earlier is named. Producers come last, as their ids pass.
    texts = sorted([*sources, *categorical], key=layout.PRODUCER.__eq__)
    for name in texts:
        own = live.rows.texts(name)
        common = np.count_nonzero(own.counts[:_MOST_VALUES] >= FEWEST_ROWS)
        if common and len(own.names) > 1:
            columns.append(_Column(name, first_set, own.names[:common], np.zeros(0)))
            first_set += int(common) + 1
    for name in numeric:
        columns.append(_Column(name, first_set, [], for_cuts.cuts(name)))
        first_set += len(columns[-1].cuts)
    return columns
