"""The vectors of a table that can be compared, and an account of those that cannot."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.checks.reasons import Side, too_few
from driftseal.checks.statement import Statement
from driftseal.checks.vectors.policy import VectorPolicy
from driftseal.checks.vectors.result import (
    FewUsableVectors,
    FewVectorsBesideBursts,
    OtherDimension,
    OtherExtractor,
)
from driftseal.checks.window import Window
from driftseal.detectors.samples import Floats, Indices, Mask, fingerprints, lengths, shuffle
from driftseal.detectors.views import Selection
from driftseal.rows import layout
from driftseal.rows.vectors import dimensions_of, stack_vectors

# These columns order the rows that have equal vectors.
_TIE_BREAKERS = (layout.REFERENCE_WINDOW, layout.ID, layout.LABEL, layout.TRACE_ID)


@dataclass(frozen=True)
class VectorCounts:
    """How many rows have a usable vector, and why the others have none."""

    counts: dict[str, int]  # each row is in exactly one
    other_extractor: str | None  # an example
    other_length: float | None  # an example

    @property
    def usable(self) -> int:
        return self.counts["usable"]

    def __add__(self, other: Self) -> Self:
        """Of two parts of a table together."""
        extractors = [each.other_extractor for each in (self, other)]
        sizes = [each.other_length for each in (self, other)]
        return type(self)(
            {why: count + other.counts[why] for why, count in self.counts.items()},
            min((name for name in extractors if name is not None), default=None),
            max((size for size in sizes if size is not None), default=None),
        )

    def too_few(self, policy: VectorPolicy, side: Side, needed: int) -> list[Statement]:
        """Why nothing can be measured. Empty if something can."""
        if self.usable >= needed:
            return []
        shortage = too_few(side, "usable_vectors", self.usable, needed)
        return [*shortage, *self._from_other_extractor(policy), *self._of_other_dimension(policy)]

    def gaps(self, policy: VectorPolicy, counted: int) -> list[Statement]:
        """Why a window that can be measured still cannot be called clean.

        `counted` is the number of its vectors that are left without the copies in bursts.
        """
        if self.counts["other_extractor"]:
            return self._from_other_extractor(policy)
        rows = sum(self.counts.values())
        if self.usable < policy.minimum_usable_share * rows:
            shortage = FewUsableVectors(usable=self.usable, rows=rows)
            return [shortage, *self._of_other_dimension(policy)]
        if counted < policy.minimum_live_rows:
            return [FewVectorsBesideBursts(counted=counted, needed=policy.minimum_live_rows)]
        return []

    def _from_other_extractor(self, policy: VectorPolicy) -> list[Statement]:
        count = self.counts["other_extractor"]
        if not count:
            return []
        return [
            OtherExtractor(vectors=count, extractor=self.other_extractor, approved=policy.extractor)
        ]

    def _of_other_dimension(self, policy: VectorPolicy) -> list[Statement]:
        if self.other_length is None:
            return []
        count = self.counts["wrong_length"]
        return [
            OtherDimension(vectors=count, dimensions=policy.dimensions, example=self.other_length)
        ]


@dataclass(frozen=True)
class Vectors:
    """A table's usable vectors, in a random order that only their content decides."""

    matrix: Selection
    keys: NDArray[np.uint64]  # fingerprints
    positions: Indices  # in the table
    tally: VectorCounts

    @classmethod
    def of(cls, rows: pa.Table, policy: VectorPolicy) -> Self:
        matrix, positions, usable, tally = _sifted(rows, policy)
        keys = fingerprints(matrix)
        usable = usable[_by_tie_breakers(rows, positions[usable])]
        order = usable[shuffle(keys[usable])]
        return cls(Selection(matrix, order), keys[order], positions[order], tally)

    @classmethod
    def in_window(cls, window: Window, policy: VectorPolicy) -> Self:
        """Those of `window.rows`. Where that is a sample, the tally is still of every row."""
        vectors = cls.of(window.rows, policy)
        if not window.all_rows:
            return vectors
        parts = window.parts([layout.VECTOR, layout.EXTRACTOR])
        return replace(vectors, tally=reduce(add, (_sifted(rows, policy).tally for rows in parts)))

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: Mask) -> Self:
        """Only these rows. The tally is still the whole table's."""
        if rows.all():
            return self
        return type(self)(self.matrix.only(rows), self.keys[rows], self.positions[rows], self.tally)


class _Sifted(NamedTuple):
    matrix: Floats  # the vectors of the policy's extractor and length
    positions: Indices  # of those, in the table
    usable: Indices  # in the matrix
    tally: VectorCounts


def _sifted(rows: pa.Table, policy: VectorPolicy) -> _Sifted:
    column = _vector_column(rows)
    sizes = dimensions_of(column)
    present = ~np.isnan(sizes)
    foreign, other_extractor = _from_other_extractors(rows, present, policy)
    fitting = ~foreign & (sizes == policy.dimensions)
    misshapen = present & ~foreign & ~fitting

    matrix = stack_vectors(column, fitting, policy.dimensions)
    norms = lengths(matrix)
    usable = np.flatnonzero(np.isfinite(norms) & (norms > 0))
    counts = {
        "usable": len(usable),
        "missing": int((~present).sum()),
        "other_extractor": int(foreign.sum()),
        "wrong_length": int(misshapen.sum()),
        "not_finite": int((~np.isfinite(norms)).sum()),
        "zero": int((norms == 0).sum()),
    }
    other_length = float(sizes[misshapen].max()) if misshapen.any() else None
    tally = VectorCounts(counts, other_extractor, other_length)
    return _Sifted(matrix, np.flatnonzero(fitting), usable, tally)


def _vector_column(rows: pa.Table) -> pa.ChunkedArray:
    if layout.VECTOR in rows.schema.names:
        return rows[layout.VECTOR]
    return pa.chunked_array([pa.nulls(len(rows), pa.binary())])


def _from_other_extractors(
    rows: pa.Table, present: Mask, policy: VectorPolicy
) -> tuple[Mask, str | None]:
    """Which vectors came from an extractor that the policy does not name, and one such name."""
    # Envelopes always have this column. For a file without it, whoever checks the file vouches.
    if policy.extractor is None or layout.EXTRACTOR not in rows.schema.names:
        return np.zeros(len(rows), np.bool_), None
    extractors = rows[layout.EXTRACTOR].fill_null("")
    foreign = present & pc.not_equal(extractors, policy.extractor).to_numpy()
    return foreign, pc.min(extractors.filter(foreign)).as_py()


def _by_tie_breakers(rows: pa.Table, positions: Indices) -> Indices:
    """The order that sorts these rows by their ids, labels and so on."""
    names = [name for name in _TIE_BREAKERS if name in rows.schema.names]
    if not names:
        return np.arange(len(positions))
    columns = rows.select(names).take(positions)
    order: Indices = pc.sort_indices(columns, [(name, "ascending") for name in names]).to_numpy()
    return order
