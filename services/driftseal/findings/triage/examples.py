"""Which requests to look at: a window's rows in the bin where the worst feature grew most."""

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
_SHOWN_COLUMNS = (layout.ID, layout.EVENT_TIME, layout.TRACE_ID, layout.MODEL_REVISION)
_LARGEST_WINDOW_BYTES = 200_000_000


@dataclass(frozen=True)
class Examples:
    feature: str | None  # None when no column explains the finding, and the rows are a plain sample
    among: int  # how many rows the examples were taken from
    rows: list[dict[str, Any]]  # id, event_time, and where known trace_id, model_revision and value


def examples(archive: Archive, evidence: Evidence) -> Examples:
    """Reads the window's rows. Raises `BadEvidence`, `BadInput` or `Unavailable` if it cannot."""
    rows = _rows_of_segment(archive, evidence)
    for feature in report.features(evidence.result):
        if feature.state != "drifting" or not feature.chart:
            continue
        column = _column_of(feature.name, rows, evidence.result)
        if column is None:
            continue
        positions = _rows_in_grown_bin(rows[column], feature.chart)
        if len(positions):
            return Examples(feature.name, len(positions), _sample(rows, positions, column))
    return Examples(None, rows.num_rows, _sample(rows, np.arange(rows.num_rows), None))


def _rows_of_segment(archive: Archive, evidence: Evidence) -> pa.Table:
    if not (evidence.manifest and evidence.policy):
        raise Unavailable("the window's manifest or policy cannot be read")
    manifest = evidence.manifest.document
    if sum(file.size for file in manifest.files) > _LARGEST_WINDOW_BYTES:
        raise BadInput("this window is too large to open here: use `driftseal bundle`")
    segments = Segments(evidence.policy.segments).cut(archive.window_rows(manifest))
    return next(rows for segment, rows in segments if segment == evidence.result.segment)


def _sample(
    rows: pa.Table, positions: NDArray[np.int64], value_column: str | None
) -> list[dict[str, Any]]:
    """A few of the rows at these positions, evenly spread."""
    count = min(_SHOWN, len(positions))
    shown = positions[np.linspace(0, len(positions) - 1, count).astype(np.int64)]
    names = [name for name in _SHOWN_COLUMNS if name in rows.schema.names]
    table = rows.select(names).take(shown)
    if value_column is not None:
        table = table.append_column("value", rows[value_column].take(shown))
    return [row | {"value": _spelled(row.get("value"))} for row in table.to_pylist()]


def _column_of(feature: str, rows: pa.Table, result: Result) -> str | None:
    for name in result.columns_of(feature):
        if name in rows.schema.names:
            return name
    return None


def _rows_in_grown_bin(column: pa.ChunkedArray, chart: Chart) -> NDArray[np.int64]:
    """The positions of the rows in the bin or category whose share rose most.

    If unusable numbers make up more of the window than all the rises, it is their rows.
    """
    gains = np.subtract(shares(chart["live"]), shares(chart["reference"]))
    if "edges" not in chart:
        codes = Vocabulary(chart["categories"], ignore_spelling=True).codes(column)
        is_rest = [name == REST for name in chart["categories"]]
        gains[is_rest] = -1  # it stands for many categories, so it is never chosen
        return np.flatnonzero(codes == gains.argmax())

    values = column.to_numpy()
    usable = np.isfinite(values)
    unusable_share = np.mean(~usable)
    if unusable_share > np.maximum(gains, 0).sum():
        return np.flatnonzero(~usable)
    edges = chart["edges"]
    lower_edges = edges[:-1] or edges  # a constant feature has a single edge
    upper_edge = np.nextafter(edges[-1], np.inf)  # the last bin includes its upper edge
    bins = np.searchsorted([*lower_edges, upper_edge], values, side="right")
    return np.flatnonzero(usable & (bins == gains.argmax()))


def _spelled(value: float | str | None) -> str:
    if value is None:
        return "(missing)"
    if not isinstance(value, float):
        return category(str(value))
    if np.isnan(value):
        return "(missing)"
    if np.isinf(value):
        return "(invalid)"
    return f"{value:.10g}"
