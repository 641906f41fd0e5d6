"""A window's rows in memory. They stay packed until needed: unpacking many costs little more."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from driftseal.assembler.arrivals import RowPlaces
from driftseal.assembler.machine import Placement
from driftseal.rows.batches.reading import ColumnNames, EnvelopeBatch
from driftseal.rows.batches.unpacking import BatchRows, unpack_batches
from driftseal.rows.layout import Layout, concat_rows, stack
from driftseal.rows.packing import Positions, unpack

_CELLS_AT_ONCE = 500_000


class PackedSlice(NamedTuple):
    """One window's part of a run's single envelopes."""

    packed: pa.Table
    start: int
    rows: int


class Passage(NamedTuple):
    """Rows of a window that came one after another, in one batch record or as single envelopes."""

    placement: Placement
    batch: EnvelopeBatch | None
    members: Positions


class RecentRows(NamedTuple):
    layout: Layout
    slices: list[PackedSlice | BatchRows]  # in the log's order

    def unpacked(self) -> Iterator[pa.Table]:
        """Unpacks a few slices at a time, and frees each once it is read."""
        rows_at_once = _rows_at_once(self.layout)
        while self.slices:
            running_rows = list(accumulate(each.rows for each in self.slices))
            count = bisect_left(running_rows, rows_at_once) + 1
            rows = _unpack_together(self.slices[:count], self.layout)
            del self.slices[:count]
            yield rows


def passages(placement: Placement, row_places: RowPlaces) -> Iterator[Passage]:
    """A placement's rows, in order. None is too long to unpack at once."""
    members = row_places.members[placement.positions]
    bounds = {*range(0, len(members), _rows_at_once(placement.layout)), len(members)}
    batch_of = None
    if row_places.batch_of is not None:
        batch_of = row_places.batch_of[placement.positions]
        bounds.update((np.flatnonzero(batch_of[1:] != batch_of[:-1]) + 1).tolist())
    for start, stop in pairwise(sorted(bounds)):
        batch = row_places.batches[0 if batch_of is None else batch_of[start]]
        yield Passage(placement, batch, members[start:stop])


def width(layout: Layout) -> int:
    """Every declared feature takes a cell in every row, so even tiny envelopes can unpack large."""
    return 1 + len(layout.numeric) + len(layout.categorical)


def _rows_at_once(layout: Layout) -> int:
    return _CELLS_AT_ONCE // width(layout)


def _unpack_together(slices: list[PackedSlice | BatchRows], layout: Layout) -> pa.Table:
    """Those of one form are unpacked in one go, and their rows then put back in order."""
    forms = [each.batch.columns if isinstance(each, BatchRows) else None for each in slices]
    by_form: defaultdict[ColumnNames | None, list[Any]] = defaultdict(list)
    for form, each in zip(forms, slices, strict=True):
        by_form[form].append(each)
    tables = [
        _unpack_singles(alike, layout) if form is None else unpack_batches(alike, layout)
        for form, alike in by_form.items()
    ]
    if len(tables) == 1:
        return tables[0]
    # Of rows that share an id, the first to come is the one that is kept.
    places = {form: place for place, form in enumerate(by_form)}
    table_of_row = np.repeat([places[form] for form in forms], [each.rows for each in slices])
    return concat_rows(tables).take(table_of_row.argsort(kind="stable").argsort(kind="stable"))


def _unpack_singles(slices: list[PackedSlice], layout: Layout) -> pa.Table:
    return unpack(stack([table.slice(start, rows) for table, start, rows in slices]), layout)
