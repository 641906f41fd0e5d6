"""What the first lines of delimited text show: its separator, column names and first row."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice, pairwise, takewhile

from driftseal.contracts.errors import BadInput
from driftseal.rows.written_numbers import NO_NUMBER

SINGLE_COLUMN = "\x1f"  # a separator that no line holds
_SEPARATORS = "\t;|,"  # of two that fit equally the comma loses, because it may be a decimal mark
_SAMPLE_ROWS = 200
# A number or a date.
_FIGURE = re.compile(r"[-+−(]?[$€£¥]?[.,]?\d[\d\s.,:/'’TZ+-]*([eE][-+]?\d+)?[)%]?")
_COMMA_NUMBER = re.compile(r"-?[\d.]+(,\d+)?|-?\d{1,3}(,\d{3})+(\.\d+)?")
# A line as NumPy's savetxt writes it.
_SPACED_NUMBERS = re.compile(r"(?=.*\.)[-+.\dena]+( [-+.\dena]+)+\r?\n?")

Cells = list[str]
csv.field_size_limit(2**31 - 1)  # a cell may hold an embedding


@dataclass(frozen=True)
class Heading:
    separator: str
    width: int
    names: Cells | None
    skipped: list[str]  # titles, units and other lines that are neither names nor rows
    lines: int  # before the first row


@dataclass(frozen=True)
class _Row:
    cells: Cells
    end: int  # the line that it ends on


def find_heading(lines: list[str]) -> Heading:
    """Raises `BadInput` if there are no rows, or the header has more names than they have cells."""
    separator = _find_separator(lines)
    rows = _split(lines, separator)
    if not rows:
        raise BadInput("it is empty")
    width = _usual_width(rows)
    body = [row.cells for row in rows if len(row.cells) == width]
    shape = _BodyShape(body)

    header = _row_of_names(rows, shape)
    if header is None:
        titles = list(takewhile(lambda row: shape.is_title(row.cells), rows))
        header = rows[len(titles)]
        if not _is_numbered(header.cells):
            return Heading(separator, width, None, _texts(titles), titles[-1].end if titles else 0)
    at = rows.index(header)
    skipped = rows[:at]
    end = header.end
    if at + 1 < len(rows) and shape.is_units(rows[at + 1].cells):
        skipped.append(rows[at + 1])
        end = rows[at + 1].end
    names = _fit_names(header.cells, width, ends_empty=not any(cells[-1] for cells in body))
    return Heading(separator, width, names, _texts(skipped), end)


class _BodyShape:
    """What the sample's rows of data look like, so that other lines can be told from them."""

    def __init__(self, body: list[Cells]) -> None:
        self._body = body
        self._width = len(body[0])
        distinct_rows = {tuple(cells) for cells in body}
        self._uses = [Counter(column) for column in zip(*distinct_rows, strict=True)]
        # The later half of the rows is surely below any titles.
        later = zip(*body[len(body) // 2 :], strict=True)
        self._figure_columns = [at for at, column in enumerate(later) if _mostly_figures(column)]
        self._usually_filled = sorted(map(_filled, body))[len(body) // 2]

    def is_title(self, cells: Cells) -> bool:
        if len(cells) != self._width:
            return True
        return _filled(cells) == 1 and self._usually_filled > 2 and _is_word(cells[0])

    def is_data(self, cells: Cells) -> bool:
        if len(cells) != self._width or self._has_word_among_figures(cells):
            return False
        if self._figure_columns:
            return any(_is_figure(cells[at]) for at in self._figure_columns)
        return self._recurs(cells)

    def could_be_names(self, cells: Cells) -> bool:
        if abs(len(cells) - self._width) > 1 or 2 * _filled(cells) < self._usually_filled:
            return False
        if cells[0].startswith("```"):  # the fence of a table that was pasted from Markdown
            return False
        if len(cells) != self._width:
            return _filled(cells) > 1 and not any(map(_is_figure, cells))
        words = _count(_is_word, cells)
        if cells is not self._body[0] and _count(_is_figure, cells) >= words:
            return False  # a row of data with a bad value
        return words > 0 and not self.is_data(cells) and not self._recurs(cells)

    def is_units(self, cells: Cells) -> bool:
        if len(cells) != self._width or self._width == 1:
            return False
        if any(map(_is_figure, cells)) or self._recurs(cells):
            return False
        return self._has_word_among_figures(cells)

    def _has_word_among_figures(self, cells: Cells) -> bool:
        return any(_is_word(cells[at]) for at in self._figure_columns)

    def _recurs(self, cells: Cells) -> bool:
        """Whether most of its words are values of their columns in other rows."""
        if self._width == 1:
            return self._body.count(cells) > 1
        uses = [self._uses[at][cell] for at, cell in enumerate(cells) if _is_word(cell)]
        recurring = [count for count in uses if count > 1]
        return 2 * len(recurring) > len(uses)


def _find_separator(lines: list[str]) -> str:
    separator = max(_SEPARATORS, key=lambda candidate: _evenness(_split(lines, candidate)))
    if not _is_single_column(lines, _split(lines, separator)):
        return separator
    if len(lines) > 1 and all(map(_SPACED_NUMBERS.fullmatch, lines[1:])):
        return " "
    return SINGLE_COLUMN


def _row_of_names(rows: list[_Row], shape: _BodyShape) -> _Row | None:
    """Of the lines above the first run of three rows of data, the one with the most words."""
    candidates = []
    for at, row in enumerate(rows):
        if all(shape.is_data(below.cells) for below in rows[at : at + 3]):
            break
        if shape.could_be_names(row.cells):
            candidates.append(row)
    return max(candidates, key=lambda row: _count(_is_word, set(row.cells)), default=None)


def _split(lines: list[str], separator: str) -> list[_Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = (_Row([cell.strip() for cell in cells], reader.line_num) for cells in reader)
    return list(islice((row for row in rows if any(row.cells)), _SAMPLE_ROWS))


def _usual_width(rows: list[_Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (widths[width], width))


def _evenness(rows: list[_Row]) -> float:
    """The share of rows within one cell of the usual width, or 0 if that is a single cell."""
    width = _usual_width(rows) if rows else 1
    if width == 1:
        return 0
    even = [row for row in rows if max(2, width - 1) <= len(row.cells) <= width + 1]
    return len(even) / len(rows)


def _is_single_column(lines: list[str], rows: list[_Row]) -> bool:
    """Also one name above numbers such as 12,5, which look like two columns under a title."""
    if not _evenness(rows):
        return True
    values = [
        line.strip() for line in lines[rows[0].end :] if line.strip().casefold() not in NO_NUMBER
    ]
    return len(rows[0].cells) == 1 and all(map(_COMMA_NUMBER.fullmatch, values))


def _is_numbered(cells: Cells) -> bool:
    """Names that are numbers: 0, 1, 2 as pandas writes them, or years."""
    numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 6]
    if len(numbers) < max(2, len(cells) - 1):
        return False
    are_consecutive = all(later == earlier + 1 for earlier, later in pairwise(numbers))
    return are_consecutive and (numbers[0] == 0 or numbers[0] >= 1900)


def _fit_names(names: Cells, width: int, ends_empty: bool) -> Cells:
    """A separator may end the header or the rows alone, and R gives its row labels no name."""
    if len(names) > width and names[-1]:
        raise BadInput(f"its header has {len(names)} names, but its rows have {width} cells")
    if len(names) < width:
        return [*names, ""] if ends_empty else ["", *names]
    return names[:width]


def _texts(rows: list[_Row]) -> list[str]:
    return [" ".join(filter(None, row.cells)) for row in rows]


def _filled(cells: Cells) -> int:
    return len(cells) - cells.count("")


def _count(test: Callable[[str], bool], cells: Iterable[str]) -> int:
    return len(list(filter(test, cells)))


def _is_figure(cell: str) -> bool:
    return _FIGURE.fullmatch(cell) is not None


def _is_word(cell: str) -> bool:
    return cell.casefold() not in NO_NUMBER and not _is_figure(cell)


def _mostly_figures(column: tuple[str, ...]) -> bool:
    sample = column[-20:]
    return _count(_is_figure, sample) > 4 * _count(_is_word, sample)
