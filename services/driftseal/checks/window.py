"""What a check is given."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from driftseal.checks.result import Result
from driftseal.contracts.windows import Attestation, Counts
from driftseal.rows import layout
from driftseal.rows.coded import CodedRows
from driftseal.rows.id_sample import sample, surely_fits
from driftseal.rows.order import sorted_by_id
from driftseal.rows.parted import PartedRows
from driftseal.rows.repeats import REUSED_ID, drop_repeats, has_own_id


@dataclass(frozen=True)
class Window:
    """The rows of one segment, with what is known of the whole window."""

    rows: pa.Table
    """All of them, or a sample if they are too many to hold at once."""
    counts: Counts
    attestation: Attestation
    sealed_at: datetime

    # Of a window in a monitor's run
    start: datetime | None = None
    end: datetime | None = None
    is_first: bool = False
    previous: Result | None = None
    """The same check's result in the window before, if that `is_carried`."""

    all_rows: PartedRows | None = None
    """Only where `rows` is a sample."""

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
        return self.size == self.counts.stored

    @property
    def size(self) -> int:
        """How many rows it has, in the sample or not."""
        return int((self.all_rows or self.rows).num_rows)

    def parts(self, columns: Collection[str]) -> Iterable[pa.Table]:
        """Every row, for a count that must be exact. A part may have other columns too."""
        return self.all_rows.tables(columns) if self.all_rows else [self.rows]

    def with_rows(self, rows: pa.Table | PartedRows) -> Self:
        """A copy that has these rows, and holds no more of them than fit in memory."""
        if not isinstance(rows, PartedRows):
            if surely_fits(rows) or not _has_ids(rows):
                return replace(self, rows=rows, all_rows=None)
            rows = PartedRows.in_memory(rows)
        held = sample(rows)
        return replace(self, rows=held, all_rows=rows if held.num_rows < rows.num_rows else None)

    def after(self, earlier: Sequence[pa.Table]) -> Self:
        """A copy that has these rows too."""
        if self.all_rows:
            return self.with_rows(self.all_rows.after(earlier))
        return self.with_rows(layout.concat_rows([*earlier, self.rows]))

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


def _has_ids(rows: pa.Table) -> bool:
    """Only a table given by hand can lack any. It is in memory already, and is judged whole."""
    return layout.ID in rows.schema.names and pc.all(has_own_id(rows)).as_py()
