"""What a check is given."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from driftseal.checks.result import Result
from driftseal.contracts.windows import Attestation, Counts
from driftseal.rows import layout
from driftseal.rows.coded import CodedRows
from driftseal.rows.order import sorted_by_id
from driftseal.rows.repeats import REUSED_ID, drop_repeats, has_own_id


@dataclass(frozen=True)
class Window:
    """The rows of one segment, with what is known of the whole window."""

    rows: pa.Table
    counts: Counts
    attestation: Attestation
    sealed_at: datetime

    # Of a window in a monitor's run
    start: datetime | None = None
    end: datetime | None = None
    is_first: bool = False
    previous: Result | None = None
    """The same check's result in the window before, if that `is_carried`."""

    _converted: list[CodedRows] = field(default_factory=list, repr=False, compare=False)

    @property
    def coded(self) -> CodedRows:
        """The same rows, converted once for all checks: copies of a window share the newest."""
        if not self._converted or self._converted[0].table is not self.rows:
            self._converted[:] = [CodedRows(self.rows)]
        return self._converted[0]

    @property
    def is_whole(self) -> bool:
        """Whether it has all of the window's rows."""
        return bool(self.rows.num_rows == self.counts.stored)

    @classmethod
    def whole(cls, rows: pa.Table, sealed_at: datetime | None = None) -> Self:
        """A table given by hand, as the assembler would seal it. By default that is now.

        Nothing travelled, so nothing was lost.
        """
        counts = Counts(received=rows.num_rows, stored=rows.num_rows)
        if layout.ID in rows.schema.names:
            has_id = has_own_id(rows)
            distinct = drop_repeats(sorted_by_id(rows.filter(has_id)))
            rows = pa.concat_tables([distinct.rows, rows.filter(pc.invert(has_id))])
            counts = Counts(
                received=counts.received,
                stored=rows.num_rows,
                duplicate=distinct.duplicate,
                rejected={REUSED_ID: distinct.reused_id} if distinct.reused_id else {},
            )
        proven = Attestation(completeness="PROVEN")
        return cls(rows, counts, proven, sealed_at or datetime.now(UTC))
