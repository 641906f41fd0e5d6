"""What a check is given."""

from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from driftseal.contracts.documents import Attestation, Counts


@dataclass(frozen=True)
class Window:
    """The rows of one segment, with the counts and attestation of the whole window."""

    rows: pa.Table
    counts: Counts
    attestation: Attestation

    @classmethod
    def whole(cls, rows: pa.Table) -> Self:
        """A table given by hand is complete: nothing travelled, so nothing was lost."""
        return cls(rows, Counts(received=rows.num_rows, stored=rows.num_rows), Attestation(completeness="PROVEN"))
