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
    """A frame of the rows in UTF-8 text. Raises `BadInput` naming a line that does not fit."""
    stream = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    lines = list(islice(stream, _SAMPLE_LINES))
    heading = find_heading(lines)
    heading_bytes = len("".join(lines[: heading.lines]).encode())
    table, remarks = _cut(data[heading_bytes:], heading)
    table = _without_repeated_headers(table, heading)
    table = _without_spacing(path, table, from_spreadsheet=lines[0].endswith("\r\n"))
    table, totals = _without_total(table)
    skipped = [*heading.skipped, *remarks, *totals]
    if skipped:
        example = shortened(skipped[0], 60)
        log.warning("%s: skipped %s, such as %r", path, counted(len(skipped), "line"), example)

    names = _names_by_place(path, table, heading, like)
    columns = [(name, table.column(place)) for place, name in names.items()]
    # pandas and R write their row labels first, and without a name.
    row_labels = names.get(0) if heading.names and not heading.names[0] else None
    has_header = heading.names is not None
    return Sheet.of_cells(path, columns, like, heading.separator, has_header, row_labels)


def _names_by_place(
    path: Path, table: pa.Table, heading: Heading, like: Frame | None
) -> dict[int, str]:
    """The columns to keep. Unless both files have a header, the reference names them in order."""
    own = {}
    for place, name in enumerate(heading.names or [""] * heading.width):
        # A separator at the end of each line leaves a column with neither name nor values.
        if name or not _is_blank(table.column(place)).to_numpy().all():
            own[place] = name or f"column{place + 1}"
    has_header = heading.names is not None
    if not like or (has_header and like.has_header):
        return own

    if len(like.names) not in (len(own), heading.width):
        if has_header:
            return own
        raise BadInput(
            f"it has no header, and {len(own)} columns where the reference has {len(like.names)}"
        )
    if has_header != like.has_header:
        log.warning(
            "%s: only one of the files has a header, so columns are matched by their order", path
        )
    places = list(own) if len(own) == len(like.names) else range(heading.width)
    return dict(zip(places, like.names, strict=True))


class _UnevenRows:
    """Arrow's handler for a row of another width. It skips remarks, and stops at any other."""

    def __init__(self, separator: str) -> None:
        self._separator = separator
        self.remarks: list[str] = []
        self.refused: pyarrow.csv.InvalidRow | None = None

    def __call__(self, row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(f"{self._separator} \t"):
            return "skip"
        is_remark = row.actual_columns == 1 and len(self.remarks) < _MOST_REMARKS
        if is_remark or row.text.startswith("#"):
            self.remarks.append(row.text)
            return "skip"
        self.refused = row
        return "error"


def _cut(data: bytes, heading: Heading) -> tuple[pa.Table, list[str]]:
    """The rows, and the remarks among them: comments, and a few lines such as "(240 rows)"."""
    data = _without_spaces_before_quotes(data.rstrip(b"\r\n") + b"\n", heading.separator)
    names = [str(place) for place in range(heading.width)]
    # In a file of one column, an empty line is a missing value.
    keeps_empty_lines = heading.separator == SINGLE_COLUMN and data != b"\n"
    uneven = _UnevenRows(heading.separator)
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_BYTES),
            pyarrow.csv.ParseOptions(
                delimiter=heading.separator,
                newlines_in_values=True,
                ignore_empty_lines=not keeps_empty_lines,
                invalid_row_handler=uneven,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        if uneven.refused is None:
            raise
        raise _uneven_row_error(uneven.refused, data, heading) from None
    has_odd_quotes = data.count(b'"') % 2 == 1
    if table.num_rows and has_odd_quotes and table.column(-1)[-1].as_py().endswith("\n"):
        raise BadInput(f"a quote in row {table.num_rows:,} is never closed")
    return table, uneven.remarks


def _without_spaces_before_quotes(data: bytes, separator: str) -> bytes:
    """Arrow would take a quote after a space for text."""
    if f'{separator} "'.encode() not in data:
        return data
    quoted_cell = rb'("(?:[^"]|"")*")'  # matched first, and put back as it is
    spaces = rb'(?<=%b) +(?=")' % re.escape(separator.encode())
    return re.sub(quoted_cell + b"|" + spaces, rb"\1", data)


def _uneven_row_error(row: pyarrow.csv.InvalidRow, data: bytes, heading: Heading) -> BadInput:
    start = (b"\n" + data).find(b"\n" + row.text.encode())
    line = heading.lines + data.count(b"\n", 0, start) + 1
    cells = f"{counted(row.actual_columns, 'cell')} where the others have {heading.width}"
    return BadInput(f"line {line:,} has {cells}: {shortened(row.text, 80)!r}")


def _without_repeated_headers(table: pa.Table, heading: Heading) -> pa.Table:
    """Files that were joined end to end repeat their header."""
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
    # Where every column has other gaps too, a row may be empty by chance.
    all_have_gaps = all(gap[~is_empty].any() for gap in gaps)
    are_few = (is_empty & ~is_spacing).sum() <= _MOST_SPACING_ROWS
    if are_few and not all_have_gaps and table.num_columns > 1:
        is_spacing = is_empty
    if is_spacing.any():
        log.warning("%s: skipped %s", path, counted(int(is_spacing.sum()), "empty row"))
    return table.filter(~is_spacing)


def _without_total(table: pa.Table) -> tuple[pa.Table, list[str]]:
    """Drops a last row that begins with a word such as Total, unless other rows have it too."""
    if table.num_rows < 2 or table.num_columns < 2:
        return table, []
    filled = (column for column in table.columns if column[-1].as_py().strip())
    first_filled = next(filled, table.column(0))
    word = first_filled[-1].as_py()
    if re.match(_TOTAL, word) and pc.sum(pc.equal(first_filled, word)).as_py() == 1:
        return table.slice(0, table.num_rows - 1), [word]
    return table, []


def _is_blank(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.equal(pc.utf8_trim_whitespace(column), "")
