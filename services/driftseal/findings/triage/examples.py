"""Which requests to look at: rows of the window from where the worst feature grew most."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal import report
from driftseal.checks.result import Chart, Result
from driftseal.checks.segments import Segments
from driftseal.contracts.errors import BadInput, Unavailable
from driftseal.contracts.names import REST
from driftseal.contracts.spelling import category, shares
from driftseal.findings.triage.evidence import Evidence
from driftseal.infra.evidence import Archive
from driftseal.rows import layout
from driftseal.rows.vocabulary import Vocabulary

_SHOWN = 10
_LARGEST_WINDOW_BYTES = 200_000_000


@dataclass(frozen=True)
class Examples:
    feature: str | None  # None when no column explains the finding, and the rows are a plain sample
    among: int
    rows: list[dict[str, Any]]  # id, event_time, and where known trace_id, model_revision and value


def examples(archive: Archive, evidence: Evidence) -> Examples:
    manifest, policy, result = evidence.manifest, evidence.policy, evidence.result
    if not (manifest and policy):
        raise Unavailable("the window's manifest or policy cannot be read")
    if sum(file.size for file in manifest.document.files) > _LARGEST_WINDOW_BYTES:
        raise BadInput("this window is too large to open here: use `driftseal bundle`")
    cuts = Segments(policy.segments).cut(archive.window_rows(manifest.document))
    rows = next(rows for segment, rows in cuts if segment == result.segment)
    picked, name, values = np.arange(rows.num_rows), None, None
    for feature in report.features(result):
        column = _column(rows, result, feature.name) if feature.state == "drifting" else None
        if column and feature.chart and len(grown := _grown(rows[column], feature.chart)):
            picked, name, values = grown, feature.name, rows[column]
            break
    shown = picked[np.linspace(0, len(picked) - 1, min(_SHOWN, len(picked))).astype(np.int64)]
    names = [
        n
        for n in (layout.ID, layout.EVENT_TIME, layout.TRACE_ID, layout.MODEL_REVISION)
        if n in rows.schema.names
    ]
    table = rows.select(names).take(shown)
    found = (
        table if values is None else table.append_column("value", values.take(shown))
    ).to_pylist()
    return Examples(
        name, len(picked), [row | {"value": _spelled(row.get("value"))} for row in found]
    )


def _column(rows: pa.Table, result: Result, feature: str) -> str | None:
    return next((name for name in result.columns_of(feature) if name in rows.schema.names), None)


def _grown(column: pa.ChunkedArray, chart: Chart) -> NDArray[np.int64]:
    """The rows in the bin whose share rose most, or those without a usable value if they are more."""
    gains = np.subtract(shares(chart["live"]), shares(chart["reference"]))
    if "edges" not in chart:
        codes = Vocabulary(chart["categories"], ignore_spelling=True).codes(column)
        gains[[name == REST for name in chart["categories"]]] = -1
        return np.flatnonzero(codes == gains.argmax())
    values, edges = column.to_numpy(), chart["edges"]
    usable = np.isfinite(values)
    if (~usable).mean() > np.maximum(gains, 0).sum():
        return np.flatnonzero(~usable)
    bins = np.searchsorted(
        [*(edges[:-1] or edges), np.nextafter(edges[-1], np.inf)], values, side="right"
    )
    return np.flatnonzero(usable & (bins == gains.argmax()))


def _spelled(value: float | str | None) -> str:
    if isinstance(value, float):
        return (
            f"{value:.10g}"
            if np.isfinite(value)
            else "(missing)"
            if np.isnan(value)
            else "(invalid)"
        )
    return "(missing)" if value is None else category(str(value))
