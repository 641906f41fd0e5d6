"""Trends of a slice that no policy declares, counted from the rows of a sample of the windows."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain

import numpy as np
import pyarrow as pa
from sqlalchemy import func, select

from driftseal.checks.slice import Slice, rows_in
from driftseal.contracts.errors import BadEvidence, BadInput
from driftseal.contracts.names import WHOLE_WINDOW
from driftseal.findings.trends.bin_counter import BinCounter
from driftseal.findings.trends.bins import Bins
from driftseal.findings.trends.legend import CheckedFeature, Legend
from driftseal.findings.trends.packing import pack
from driftseal.findings.trends.trend import Trend
from driftseal.infra.database import Database
from driftseal.infra.database.tables import windows
from driftseal.infra.evidence import Archive
from driftseal.infra.evidence.documents import Manifest, PublishedPolicy
from driftseal.policy import Policy
from driftseal.rows import layout
from driftseal.rows.coded import CodedRows

_MOST_WINDOWS = 48
_MOST_VALUES = 20_000_000
_VECTOR_VALUES = 400  # about the room that an embedding or a top-k list takes


@dataclass(frozen=True)
class Sample:
    """Each trend is of one window, and lasts until the windows that it stands for end."""

    trends: list[Trend]
    among: int  # windows with rows
    unread: int  # of those chosen, since their rows were pruned or fail verification
    baseline_has_slice: bool  # or else the whole baseline stands in

    @property
    def has_rows(self) -> bool:
        return any(trend.stored for trend in self.trends)


def most_rows(policy: Policy) -> int:
    """How many of its monitor's rows a page may read."""
    kept = policy.layout
    vectors = len(kept.embeddings) + kept.embedding + kept.topk
    values = 1 + len(kept.numeric) + len(kept.categorical) + _VECTOR_VALUES * vectors
    return _MOST_VALUES // values


class SliceCounter:
    """Counts the slice's rows in these subjects' bins, against the same slice of the baseline."""

    def __init__(
        self,
        archive: Archive,
        published: PublishedPolicy,
        terms: Slice,
        bins: dict[CheckedFeature, Bins],
    ) -> None:
        """Raises `BadEvidence`, `BadInput` or `Unavailable` if it cannot read the baseline."""
        self._archive = archive
        self._monitor, _ = published.policy.require_publishable()
        self._terms = terms
        self._most_rows = most_rows(published.policy)
        record = archive.baseline_record(self._monitor, published.baseline)
        self._require_small(record.row_count, "baseline")
        parts = list(archive.parts([record.rows], record.row_digest))
        whole = layout.concat_rows(parts)
        own_rows = self._sliced(whole)
        self._baseline_has_slice = own_rows.num_rows > 0  # it has none of a new model revision, say
        self._counter = BinCounter(published.policy, whole, bins)
        usual = self._counter.counts(own_rows if self._baseline_has_slice else whole)
        self._bins = {
            subject: own._replace(baseline=tuple(usual[subject])) for subject, own in bins.items()
        }
        self._legend = Legend("", dict(self._bins))

    def sample(self, database: Database, since: datetime, until: datetime) -> Sample:
        """Of windows spread evenly over the span. Raises `BadInput` if even one is too large."""
        sequence = func.max(windows.c.sequence).label("sequence")
        newest = (
            select(sequence, func.max(windows.c.stored).label("stored"), windows.c.window_end)
            .filter_by(monitor=self._monitor)
            .where(windows.c.window_start >= since, windows.c.window_start < until)
            .where(windows.c.stored > 0)
            .group_by(windows.c.window_start, windows.c.window_end)
            .order_by(windows.c.window_start)
        )
        with database.reading() as connection:
            found = connection.execute(newest).all()
        if not found:
            return Sample([], 0, 0, self._baseline_has_slice)
        largest = max(window.stored for window in found)
        self._require_small(largest, "largest window")
        step = math.ceil(len(found) / min(_MOST_WINDOWS, self._most_rows // largest))
        trends = []
        groups = [found[first : first + step] for first in range(0, len(found), step)]
        for group in groups:
            with suppress(BadEvidence):
                manifest = self._archive.manifest(self._monitor, group[0].sequence).document
                trends.append(replace(self._trend(manifest), until=group[-1].window_end))
        return Sample(trends, len(found), len(groups) - len(trends), self._baseline_has_slice)

    def _trend(self, manifest: Manifest) -> Trend:
        rows = self._sliced(self._archive.window_rows(manifest))
        counts = list(chain.from_iterable(self._counter.counts(rows).values()))
        return Trend(
            segment=WHOLE_WINDOW,
            since=manifest.window.start,
            until=manifest.window.end,
            sequence=manifest.sequence,
            windows=1,
            gaps=0,
            stored=rows.num_rows,
            missed=0,
            revisions=[],
            states=b"",
            counts=pack(np.array(counts, np.int64)),
            legend=self._legend,
        )

    def _sliced(self, table: pa.Table) -> pa.Table:
        return table.filter(rows_in(CodedRows(table), self._terms))

    def _require_small(self, rows: int, what: str) -> None:
        if rows > self._most_rows:
            raise BadInput(
                f"the {what} has {rows:,} rows, and a page reads at most {self._most_rows:,}: "
                "declare the slice's column among the monitor's segments"
            )
