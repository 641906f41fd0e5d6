"""Trends of a slice that no policy declares, counted from the rows of a sample of the windows."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pyarrow as pa
from sqlalchemy import Connection, func, select

from driftseal.checks.histogram import Numbers, count_between
from driftseal.checks.slice import Term, rows_in
from driftseal.contracts.errors import BadInput
from driftseal.contracts.names import MISSING, REST, WHOLE_WINDOW
from driftseal.contracts.spelling import category, shortened
from driftseal.findings.trends.bins import Bins
from driftseal.findings.trends.legend import Legend, Subject
from driftseal.findings.trends.packing import pack
from driftseal.findings.trends.trend import Trend
from driftseal.infra.database.tables import windows
from driftseal.infra.evidence import Archive
from driftseal.infra.evidence.documents import Manifest, PublishedPolicy
from driftseal.policy import CHECKS, Policy
from driftseal.rows import layout
from driftseal.rows.coded import CodedRows

MOST_WINDOWS = 48
MOST_VALUES = 20_000_000  # rows times features, in all the windows that are read

_COMPARISON = re.compile(r"(?P<name>.+?)\s*(?P<sign><|>=)\s*(?P<number>[-+.\deE]+)", re.DOTALL)


@dataclass(frozen=True)
class Sample:
    """Each trend is of one window, and lasts until the windows that it stands for end."""

    trends: list[Trend]
    among: int  # windows with rows


def parse_slice(text: str, policy: Policy) -> Term:
    """As in carrier=AA, distance<500 or distance>=500. Raises `BadInput`."""
    columns = {name: layout.categorical(name) for name in policy.layout.categorical}
    columns.setdefault(layout.MODEL_REVISION, layout.MODEL_REVISION)
    for name in sorted(columns, key=len, reverse=True):
        if text.startswith(f"{name}="):
            value = text.removeprefix(f"{name}=")
            return Term(column=columns[name], value=MISSING if value == category(MISSING) else value)
    match = _COMPARISON.fullmatch(text)
    if match and match["name"] in policy.layout.numeric:
        try:
            edge = float(match["number"])
        except ValueError:
            edge = math.nan
        if math.isfinite(edge):
            ends = (-math.inf, edge) if match["sign"] == "<" else (edge, math.inf)
            return Term.between(layout.numeric(match["name"]), *ends)
    raise BadInput(
        f"“{shortened(text, 80)}” is no slice of this monitor: write FEATURE=VALUE for a "
        "category or for model_revision, and FEATURE<NUMBER or FEATURE>=NUMBER for a number"
    )


class SliceCounter:
    """Counts the slice's rows in these subjects' bins, against the same slice of the baseline."""

    def __init__(
        self, archive: Archive, published: PublishedPolicy, term: Term, bins: dict[Subject, Bins]
    ) -> None:
        """Raises `BadEvidence` or `Unavailable`, as `sample` does."""
        self._archive = archive
        self._monitor, _ = published.policy.require_publishable()
        self._term = term
        collected = published.policy.layout
        self._most_rows = MOST_VALUES // max(1, len(collected.numeric + collected.categorical))
        record = archive.baseline_record(self._monitor, published.baseline)
        self._require_small(record.row_count, "baseline")
        parts = list(archive.parts([record.rows], record.row_digest))
        baseline = self._sliced(layout.concat_rows(parts))
        self._bins = {
            subject: own._replace(baseline=tuple(_counts(baseline, subject, own)))
            for subject, own in bins.items()
        }
        self._legend = Legend("", dict(self._bins))

    def sample(self, connection: Connection, since: datetime, until: datetime) -> Sample:
        """Of windows spread evenly over the span. Raises `BadInput` if even one is too large."""
        newest = (
            select(func.max(windows.c.sequence), func.max(windows.c.stored), windows.c.window_end)
            .filter_by(monitor=self._monitor)
            .where(windows.c.window_start >= since, windows.c.window_start < until)
            .where(windows.c.stored > 0)
            .group_by(windows.c.window_start, windows.c.window_end)
            .order_by(windows.c.window_start)
        )
        found = connection.execute(newest).all()
        if not found:
            return Sample([], 0)
        largest = max(stored for _, stored, _ in found)
        self._require_small(largest, "largest window")
        step = math.ceil(len(found) / min(MOST_WINDOWS, self._most_rows // largest))
        trends = []
        for first in range(0, len(found), step):
            group = found[first : first + step]
            manifest = self._archive.manifest(self._monitor, group[0][0]).document
            if all(self._archive.store.exists(file.path) for file in manifest.files[:1]):
                trends.append(replace(self._trend(manifest), until=group[-1].window_end))
        return Sample(trends, len(found))

    def _trend(self, manifest: Manifest) -> Trend:
        rows = self._sliced(self._archive.window_rows(manifest))
        counts = [n for subject, bins in self._bins.items() for n in _counts(rows, subject, bins)]
        return Trend(
            segment=WHOLE_WINDOW,
            since=manifest.window.start,
            until=manifest.window.end,
            sequence=manifest.sequence,
            windows=1,
            gaps=0,
            stored=rows.count,
            missed=0,
            revisions=[],
            states=b"",
            counts=pack(np.array(counts, np.int64)),
            legend=self._legend,
        )

    def _sliced(self, table: pa.Table) -> CodedRows:
        return CodedRows(table.filter(rows_in(CodedRows(table), [self._term])))

    def _require_small(self, rows: int, what: str) -> None:
        if rows > self._most_rows:
            raise BadInput(
                f"the {what} has {rows:,} rows, and a page reads at most {self._most_rows:,}: "
                "declare the slice's column among the monitor's segments"
            )


def _counts(rows: CodedRows, subject: Subject, bins: Bins) -> Sequence[int]:
    """All are 0 for a feature that has no column of its own, such as a model's confidence."""
    wanted = pa.float64() if bins.edges else pa.string()
    schema = rows.table.schema
    names = CHECKS[subject.check].result().columns_of(subject.feature)
    own = [name for name in names if name in schema.names and schema.field(name).type == wanted]
    if not (own and rows.count):
        return [0] * len(bins.baseline)
    if bins.edges:
        numbers = Numbers.of(rows.numbers(own[0]))
        return [*count_between(numbers, bins.edges), numbers.missing + numbers.invalid]
    texts = rows.texts(own[0])
    counts = dict.fromkeys(bins.categories, 0)
    for name, count in zip(texts.names, texts.counts.tolist(), strict=True):
        counts[name if name in counts else REST] += count
    return list(counts.values())
