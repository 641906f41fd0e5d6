"""CSV and its kin. Arrow cuts the text into cells; no cell is given a type here."""

import io
import logging
import re
from functools import reduce
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from driftseal.contracts.errors import BadInput
from driftseal.contracts.spelling import counted, shortened
from driftseal.files.heading import SINGLE_COLUMN, Heading, find_heading
from driftseal.files.sheet import Sheet
from driftseal.rows.frame import Frame

log = logging.getLogger(__name__)

_SAMPLE_LINES = 400
_BLOCK_BYTES = 2**24  # also the longest row
_MOST_REMARKS = 10
_MOST_SPACING_ROWS = 4
_TOTAL = r"(?i)^\s*(grand |sub)?(totals?|sum|summe|gesamt|totale|totaal)\s*:?\s*$"


def read_delimited(path: Path, data: bytes, like: Frame | None) -> Frame:
    lines = list(islice(io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=""), _SAMPLE_LINES))
    heading = find_heading(lines)
    table, remarks = _cut(data[len("".join(lines[: heading.lines]).encode()) :], heading)
    table = _without_repeated_headers(table, heading)
    table = _without_spacing(path, table, from_spreadsheet=lines[0].endswith("\r\n"))
    table, totals = _without_total(table)
    if skipped := [*heading.skipped, *remarks, *totals]:
        log.warning(
            "%s: skipped %s, such as %r",
            path,
            counted(len(skipped), "line"),
            shortened(skipped[0], 60),
        )

    given = heading.names or [""] * heading.width
    # A separator at the end of each line leaves a column with neither name nor values.
    kept = [
        at
        for at, name in enumerate(given)
        if name or not _is_blank(table.column(at)).to_numpy().all()
    ]
    if heading.names is None and like and len(like.names) not in (len(kept), heading.width):
        raise BadInput(
            f"it has no header, and {len(kept)} columns where the reference has {len(like.names)}"
        )
    if (
        like
        and (heading.names is None or not like.has_header)
        and len(like.names) in (len(kept), heading.width)
    ):
        kept = kept if len(kept) == len(like.names) else list(range(heading.width))
        names = like.names
        if (heading.names is not None) != like.has_header:
            log.warning(
                "%s: only one of the files has a header, so columns are matched by their order",
                path,
            )
    else:
        names = [given[at] or f"column{at + 1}" for at in kept]
    cells = [(name, table.column(at)) for name, at in zip(names, kept, strict=True)]
    # pandas and R write their row labels first, and without a name.
    row_labels = names[0] if heading.names and kept[:1] == [0] and not given[0] else None
    return Sheet.of_cells(
        path, cells, like, heading.separator, heading.names is not None, row_labels
    )


def _cut(data: bytes, heading: Heading) -> tuple[pa.Table, list[str]]:
    """The rows, and the remarks among them: comments, and a few lines such as "(240 rows)"."""
    separator, names = heading.separator, [str(at) for at in range(heading.width)]
    single = separator == SINGLE_COLUMN
    data = data.rstrip(b"\r\n") + b"\n"
    if f'{separator} "'.encode() in data:  # Arrow takes a quote after a space for text
        data = re.sub(
            rb'("(?:[^"]|"")*")|(?<=%b) +(?=")' % re.escape(separator.encode()), rb"\1", data
        )
    remarks: list[str] = []
    ragged: list[pyarrow.csv.InvalidRow] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f"{separator} \t"):
            is_remark = row.text.startswith("#") or (
                row.actual_columns == 1 and len(remarks) < _MOST_REMARKS
            )
            if not is_remark:
                ragged.append(row)
                return "error"
            remarks.append(row.text)
        return "skip"

    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_BYTES),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=not single or data == b"\n",
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        row = ragged[0]
        line = (
            heading.lines + data.count(b"\n", 0, (b"\n" + data).find(b"\n" + row.text.encode())) + 1
        )
        cells = f"{counted(row.actual_columns, 'cell')} where the others have {heading.width}"
        raise BadInput(f"line {line:,} has {cells}: {shortened(row.text, 80)!r}") from None
    if table.num_rows and data.count(b'"') % 2 and table.column(-1)[-1].as_py().endswith("\n"):
        raise BadInput(f"a quote in row {table.num_rows:,} is never closed")
    return table, remarks


def _without_repeated_headers(table: pa.Table, heading: Heading) -> pa.Table:
    """Files that were joined end to end have them."""
    if not heading.names or heading.width == 1:
        return table
    pairs = zip(table.columns, heading.names, strict=True)
    is_header = reduce(pc.and_, (pc.equal(column, name) for column, name in pairs))
    return table.filter(pc.invert(is_header))


def _without_spacing(path: Path, table: pa.Table, from_spreadsheet: bool) -> pa.Table:
    """Rows of bare separators are rows of missing values, unless they seem only to make room."""
    if not table.num_rows or not pc.any(_is_blank(table.column(0))).as_py():
        return table
    gaps = [_is_blank(column).to_numpy() for column in table.columns]
    is_empty = np.logical_and.reduce(gaps)
    if is_empty.all():
        return table
    end = int(np.flatnonzero(~is_empty)[-1]) + 1
    is_spacing = np.zeros(table.num_rows, np.bool_)
    # A spreadsheet saves every row that was ever formatted.
    is_spacing[end:] = from_spreadsheet or table.num_rows - end <= _MOST_SPACING_ROWS
    all_have_gaps = all(gap[~is_empty].any() for gap in gaps)
    if (is_empty & ~is_spacing).sum() <= _MOST_SPACING_ROWS and not all_have_gaps and len(gaps) > 1:
        is_spacing = is_empty
    if is_spacing.any():
        log.warning("%s: skipped %s", path, counted(int(is_spacing.sum()), "empty row"))
    return table.filter(~is_spacing)


def _without_total(table: pa.Table) -> tuple[pa.Table, list[str]]:
    if table.num_rows > 1 and table.num_columns > 1:
        first_filled = next(
            (column for column in table.columns if column[-1].as_py().strip()), table.column(0)
        )
        if (
            re.match(_TOTAL, last := first_filled[-1].as_py())
            and pc.sum(pc.equal(first_filled, last)).as_py() == 1
        ):
            return table.slice(0, table.num_rows - 1), [last]
    return table, []


def _is_blank(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.equal(pc.utf8_trim_whitespace(column), "")
