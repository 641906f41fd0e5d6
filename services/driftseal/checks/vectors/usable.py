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
from driftseal.checks.vectors.result import FewUsableVectors, OtherDimension, OtherExtractor
from driftseal.detectors.near_copies import retries
from driftseal.detectors.samples import Indices, fingerprints, lengths, shuffle
from driftseal.rows import layout
from driftseal.rows.vectors import dimensions_of, stack_vectors

_TELL_COPIES_APART = (layout.REFERENCE_WINDOW, layout.ID, layout.LABEL, layout.TRACE_ID)


@dataclass(frozen=True)
class VectorCounts:
    counts: dict[str, int]  # each row is in exactly one
    other_extractor: str | None
    other_length: float | None

    @property
    def usable(self) -> int:
        return self.counts["usable"]

    def too_few(self, policy: VectorPolicy, side: Side, needed: int) -> list[Statement]:
        """Why nothing can be measured. Empty if something can."""
        if self.usable >= needed:
            return []
        shortage = too_few(side, "usable_vectors", self.usable, needed)
        return [*shortage, *self._from_other_extractor(policy), *self._of_other_dimension(policy)]

    def gaps(self, policy: VectorPolicy) -> list[Statement]:
        """Why a window that can be measured still cannot be called clean."""
        if self.counts["other_extractor"]:
            return self._from_other_extractor(policy)
        rows = sum(self.counts.values())
        if self.usable >= policy.minimum_usable_share * rows:
            return []
        return [FewUsableVectors(usable=self.usable, rows=rows), *self._of_other_dimension(policy)]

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
    """In a random order that their content decides, so that nothing downstream sees the order of the rows."""

    matrix: NDArray[np.float32]
    keys: NDArray[np.uint64]
    positions: Indices  # in the table
    tally: VectorCounts

    @classmethod
    def of(cls, rows: pa.Table, policy: VectorPolicy) -> Self:
        names = rows.schema.names
        column = (
            rows[layout.VECTOR]
            if layout.VECTOR in names
            else pa.chunked_array([pa.nulls(len(rows), pa.binary())])
        )
        sizes = dimensions_of(column)
        present, foreign, other_extractor = ~np.isnan(sizes), np.zeros(len(rows), bool), None
        # Envelopes always have this column. A file need not say what made it: whoever checks it vouches for that.
        if policy.extractor is not None and layout.EXTRACTOR in names:
            extractors = rows[layout.EXTRACTOR].fill_null("")
            foreign = present & pc.not_equal(extractors, policy.extractor).to_numpy()
            other_extractor = pc.min(extractors.filter(foreign)).as_py()
        fitting = ~foreign & (sizes == policy.dimensions)
        misshapen = present & ~foreign & ~fitting

        matrix = stack_vectors(column, fitting, policy.dimensions)
        norms = lengths(matrix)
        usable = np.flatnonzero(np.isfinite(norms) & (norms > 0))
        keys, positions = fingerprints(matrix), np.flatnonzero(fitting)
        if telling := [name for name in _TELL_COPIES_APART if name in names]:
            texts = rows.select(telling).take(positions[usable])
            usable = usable[
                pc.sort_indices(texts, [(name, "ascending") for name in telling]).to_numpy()
            ]
        order = usable[shuffle(keys[usable])]
        counts = {
            "usable": len(usable),
            "missing": int((~present).sum()),
            "other_extractor": int(foreign.sum()),
            "wrong_length": int(misshapen.sum()),
            "not_finite": int((~np.isfinite(norms)).sum()),
            "zero": int((norms == 0).sum()),
        }
        tally = VectorCounts(
            counts, other_extractor, float(sizes[misshapen].max()) if misshapen.any() else None
        )
        return cls(matrix[order], keys[order], positions[order], tally)

    def without_retries(self) -> Self:
        is_retry = retries(self.matrix)
        if not is_retry.any():
            return self
        own = ~is_retry
        return type(self)(self.matrix[own], self.keys[own], self.positions[own], self.tally)
