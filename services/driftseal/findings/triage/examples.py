"""A cause's rows, read from the window's own files: a few to look at, or all to download."""

import csv
import io
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftseal.checks.cause import EXAMPLES, Cause
from driftseal.checks.segments import Segments
from driftseal.checks.slice import rows_in
from driftseal.contracts.errors import BadInput, Unavailable
from driftseal.contracts.spelling import category
from driftseal.findings.triage.evidence import Evidence
from driftseal.infra.evidence import Archive
from driftseal.infra.evidence.documents import Manifest
from driftseal.rows import layout
from driftseal.rows.coded import CodedRows
from driftseal.rows.column import Places

MOST_DOWNLOADED = 100_000  # rows

_SHOWN_COLUMNS = (layout.ID, layout.EVENT_TIME, layout.TRACE_ID, layout.MODEL_REVISION)
_LARGEST_WINDOW_BYTES = 200_000_000
_MOST_DOWNLOADED_CELLS = 5_000_000
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


@dataclass(frozen=True)
class Examples:
    cause: Cause | None  # None when the rows are a plain sample
    among: int  # how many rows the examples were taken from
    has_values: bool  # whether the feature has a column of its own
    rows: list[dict[str, Any]]  # id, event_time, and where known trace_id, model_revision and value


def examples(archive: Archive, evidence: Evidence, cause: Cause | None) -> Examples:
    """Reads the window's rows. Raises `BadEvidence`, `BadInput` or `Unavailable` if it cannot."""
    rows = _rows_of_segment(archive, evidence)
    if cause is None or not cause.examples:
        places = np.linspace(0, rows.num_rows - 1, min(EXAMPLES, rows.num_rows)).astype(np.intp)
        return Examples(None, rows.num_rows, False, _shown(rows, places, None))
    own = (name for name in evidence.result.columns_of(cause.feature) if name in rows.schema.names)
    column = next(own, None)
    return Examples(cause, cause.rows, bool(column), _shown(rows, _best(rows, cause), column))


def cause_as_csv(archive: Archive, evidence: Evidence, cause: Cause) -> bytes:
    """The rows of its slice, its examples first. Raises as `examples` does.

    A group of embeddings is no slice, so only its examples are known.
    """
    rows = _rows_of_segment(archive, evidence)
    best = _best(rows, cause)
    segment = evidence.result.segment
    terms = [term for term in cause.slice if f"{term.name}={term.value}" != segment]
    inside = rows_in(CodedRows(rows), terms)
    if not cause.scope and np.count_nonzero(inside) != cause.rows:
        inside[:] = False
    inside[best] = False
    names = [field.name for field in rows.schema if _fits_a_cell(field)]
    most = min(MOST_DOWNLOADED, _MOST_DOWNLOADED_CELLS // len(names))
    table = rows.select(names).take(np.append(best, np.flatnonzero(inside))[:most])

    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(_cell(layout.user_name(name)) for name in names)
    writer.writerows(zip(*(map(_cell, column.to_pylist()) for column in table), strict=True))
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel misreads UTF-8


def rows_of_window(archive: Archive, manifest: Manifest) -> pa.Table:
    """Raises as `examples` does."""
    if sum(file.size for file in manifest.files) > _LARGEST_WINDOW_BYTES:
        raise BadInput("this window is too large to open here: use `driftseal bundle`")
    return archive.window_rows(manifest)


def _rows_of_segment(archive: Archive, evidence: Evidence) -> pa.Table:
    if not (evidence.manifest and evidence.policy):
        raise Unavailable("the window's manifest or policy cannot be read")
    rows = rows_of_window(archive, evidence.manifest.document)
    return Segments(evidence.policy.segments).one(rows, evidence.result.segment)


def _best(rows: pa.Table, cause: Cause) -> Places:
    if not rows.num_rows:
        return np.zeros(0, np.intp)
    places = pc.index_in(pa.array(cause.examples, pa.string()), rows[layout.ID].combine_chunks())
    return np.array(places.drop_null(), np.intp)


def _shown(rows: pa.Table, places: Places, value_column: str | None) -> list[dict[str, Any]]:
    names = [name for name in _SHOWN_COLUMNS if name in rows.schema.names]
    table = rows.select(names).take(places)
    if value_column is not None:
        table = table.append_column("value", rows[value_column].take(places))
    return [row | {"value": _spelled(row.get("value"))} for row in table.to_pylist()]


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


def _fits_a_cell(field: pa.Field) -> bool:
    """Vectors and top-k lists do not."""
    is_plain = field.type in (pa.string(), pa.float64(), layout.TIMESTAMP)
    return is_plain or field.name == layout.PROBABILITIES


def _cell(value: Any) -> float | str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    if value is None:
        return ""
    if isinstance(value, float):
        if math.isinf(value):
            return "(invalid)"
        return "" if math.isnan(value) else value
    text = str(value)
    is_formula = text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r", "\n"))
    return f"'{text}" if is_formula else text
