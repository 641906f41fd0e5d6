"""The vectors of a table that can be compared, and an account of those that cannot."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.contracts.policy.vectors import VectorPolicy
from driftseal.detectors.near_copies import retries
from driftseal.detectors.samples import Indices, fingerprints, lengths, shuffle
from driftseal.rows import layout
from driftseal.rows.vectors import dimensions_of, stack_vectors

_TELL_COPIES_APART = (layout.REFERENCE_WINDOW, layout.ID, layout.LABEL, layout.TRACE_ID)


@dataclass(frozen=True)
class Tally:
    counts: dict[str, int]  # each row is in exactly one
    other_extractor: str | None
    other_length: float | None

    @property
    def usable(self) -> int:
        return self.counts["usable"]

    def too_few(self, policy: VectorPolicy, side: str, needed: int) -> str | None:
        """Why nothing can be measured."""
        if self.usable >= needed:
            return None
        reason = f"the {side} has {self.usable:,} of the {needed:,} usable vectors needed"
        return "; ".join(filter(None, [reason, self._foreign(policy), self._misshapen(policy)]))

    def doubt(self, policy: VectorPolicy) -> str | None:
        """Why a window that can be measured still cannot be called clean."""
        rows = sum(self.counts.values())
        if self.counts["other_extractor"] or self.usable >= policy.minimum_usable_share * rows:
            return self._foreign(policy)
        reason = f"only {self.usable:,} of {rows:,} rows have a usable vector"
        return "; ".join(filter(None, [reason, self._misshapen(policy)]))

    def _foreign(self, policy: VectorPolicy) -> str | None:
        source = f"the extractor {self.other_extractor!r}" if self.other_extractor else "an unnamed extractor"
        count = self.counts["other_extractor"]
        return f"{count:,} vectors came from {source}, not {policy.extractor!r}" if count else None

    def _misshapen(self, policy: VectorPolicy) -> str | None:
        if not (count := self.counts["wrong_length"]):
            return None
        return f"{count:,} vectors have another dimension than {policy.dimensions}, such as {self.other_length:g}"


@dataclass(frozen=True)
class Vectors:
    """In a random order that their content decides, so that nothing downstream sees the order of the rows."""

    matrix: NDArray[np.float32]
    keys: NDArray[np.uint64]
    positions: Indices  # in the table
    tally: Tally

    @classmethod
    def of(cls, rows: pa.Table, policy: VectorPolicy) -> Self:
        names = rows.schema.names
        column = rows[layout.VECTOR] if layout.VECTOR in names else pa.chunked_array([pa.nulls(len(rows), pa.binary())])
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
            usable = usable[pc.sort_indices(texts, [(name, "ascending") for name in telling]).to_numpy()]
        order = usable[shuffle(keys[usable])]
        counts = {
            "usable": len(usable),
            "missing": int((~present).sum()),
            "other_extractor": int(foreign.sum()),
            "wrong_length": int(misshapen.sum()),
            "not_finite": int((~np.isfinite(norms)).sum()),
            "zero": int((norms == 0).sum()),
        }
        tally = Tally(counts, other_extractor, float(sizes[misshapen].max()) if misshapen.any() else None)
        return cls(matrix[order], keys[order], positions[order], tally)

    def without_retries(self) -> Self:
        is_retry = retries(self.matrix)
        if not is_retry.any():
            return self
        own = ~is_retry
        return type(self)(self.matrix[own], self.keys[own], self.positions[own], self.tally)
