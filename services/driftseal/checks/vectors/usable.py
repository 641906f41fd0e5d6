"""The vectors of a table that can be compared, and an account of those that cannot."""

from dataclasses import dataclass
from typing import Self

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
from driftseal.detectors.samples import Indices, Mask, fingerprints, lengths, shuffle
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
        column = _vector_column(rows)
        sizes = dimensions_of(column)
        present = ~np.isnan(sizes)
        foreign, other_extractor = _from_other_extractors(rows, present, policy)
        fitting = ~foreign & (sizes == policy.dimensions)
        misshapen = present & ~foreign & ~fitting

        matrix = stack_vectors(column, fitting, policy.dimensions)
        positions = np.flatnonzero(fitting)
        keys = fingerprints(matrix)
        norms = lengths(matrix)
        usable = np.flatnonzero(np.isfinite(norms) & (norms > 0))
        usable = usable[_by_tie_breakers(rows, positions[usable])]
        order = usable[shuffle(keys[usable])]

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
        return cls(Selection(matrix, order), keys[order], positions[order], tally)

    def __getitem__(self, rows: Mask) -> Self:
        """Only these rows. The tally is still the whole table's."""
        if rows.all():
            return self
        return type(self)(self.matrix.only(rows), self.keys[rows], self.positions[rows], self.tally)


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
