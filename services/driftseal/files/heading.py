"""From the first lines of delimited text: its separator, its column names, and where its rows begin."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice, pairwise, takewhile

from driftseal.contracts.errors import BadInput
from driftseal.rows.written_numbers import NO_NUMBER

SINGLE_COLUMN = "\x1f"  # a separator that no line holds
_SEPARATORS = "\t;|,"  # of two that fit equally the comma loses, because it may be a decimal mark
_SAMPLE_ROWS = 200
_FIGURE = re.compile(
    r"[-+−(]?[$€£¥]?[.,]?\d[\d\s.,:/'’TZ+-]*([eE][-+]?\d+)?[)%]?"
)  # a number or a date
_COMMA_NUMBER = re.compile(r"-?[\d.]+(,\d+)?|-?\d{1,3}(,\d{3})+(\.\d+)?")
_SPACED_NUMBERS = re.compile(
    r"(?=.*\.)[-+.\dena]+( [-+.\dena]+)+\r?\n?"
)  # as NumPy's savetxt writes them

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
    separator = max(_SEPARATORS, key=lambda candidate: _evenness(_split(lines, candidate)))
    if _is_single_column(lines, _split(lines, separator)):
        separator = " " if all(map(_SPACED_NUMBERS.fullmatch, lines[1:] or [""])) else SINGLE_COLUMN
    if not (rows := _split(lines, separator)):
        raise BadInput("it is empty")
    width = _usual_width(rows)
    body = [row.cells for row in rows if len(row.cells) == width]
    shape = _Shape(body)

    # The names are above the first three rows of data in a run; of several lines there, they are the fullest.
    starts = (
        at for at in range(len(rows)) if all(shape.is_data(row.cells) for row in rows[at : at + 3])
    )
    above = [row for row in rows[: next(starts, len(rows))] if shape.could_be_names(row.cells)]
    header = max(
        above, key=lambda row: len({cell for cell in row.cells if _is_word(cell)}), default=None
    )
    if header is None:
        titles = list(takewhile(lambda row: shape.is_title(row.cells), rows))
        if not _is_numbered(rows[len(titles)].cells):
            return Heading(separator, width, None, _texts(titles), titles[-1].end if titles else 0)
        header = rows[len(titles)]
    at = rows.index(header)
    units = [row for row in rows[at + 1 : at + 2] if shape.is_units(row.cells)]
    names = _fit_names(header.cells, width, ends_empty=not any(cells[-1] for cells in body))
    return Heading(separator, width, names, _texts([*rows[:at], *units]), [header, *units][-1].end)


class _Shape:
    """What the sample's rows of data look like."""

    def __init__(self, body: list[Cells]) -> None:
        self._width, self._body = len(body[0]), body
        self._uses = [
            Counter(column) for column in zip(*{tuple(cells) for cells in body}, strict=True)
        ]
        later = zip(*body[len(body) // 2 :], strict=True)
        self._figures = [at for at, column in enumerate(later) if _mostly_figures(column)]
        self._filled = sorted(map(_filled, body))[len(body) // 2]

    def is_title(self, cells: Cells) -> bool:
        lone = _filled(cells) == 1 < self._filled / 2 and _is_word(cells[0])
        return len(cells) != self._width or lone

    def is_data(self, cells: Cells) -> bool:
        if len(cells) != self._width or any(_is_word(cells[at]) for at in self._figures):
            return False
        return (
            any(_is_figure(cells[at]) for at in self._figures)
            if self._figures
            else self._recurs(cells)
        )

    def could_be_names(self, cells: Cells) -> bool:
        if (
            abs(len(cells) - self._width) > 1
            or (2 * _filled(cells) < self._filled)
            or cells[0].startswith("```")
        ):
            return False
        if len(cells) != self._width:
            return _filled(cells) > 1 and not any(map(_is_figure, cells))
        if cells is not self._body[0] and sum(map(_is_figure, cells)) >= sum(map(_is_word, cells)):
            return False  # a row of data with a bad value
        return not self.is_data(cells) and any(map(_is_word, cells)) and not self._recurs(cells)

    def is_units(self, cells: Cells) -> bool:
        if (
            len(cells) != self._width
            or self._width == 1
            or any(map(_is_figure, cells))
            or self._recurs(cells)
        ):
            return False
        return any(_is_word(cells[at]) for at in self._figures)

    def _recurs(self, cells: Cells) -> bool:
        """Whether most of its words are values of their columns in other rows."""
        if self._width == 1:
            return self._body.count(cells) > 1
        words = [self._uses[at][cell] > 1 for at, cell in enumerate(cells) if _is_word(cell)]
        return 2 * sum(words) > len(words)


def _split(lines: list[str], separator: str) -> list[_Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = (_Row([cell.strip() for cell in cells], reader.line_num) for cells in reader)
    return list(islice((row for row in rows if any(row.cells)), _SAMPLE_ROWS))


def _usual_width(rows: list[_Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (widths[width], width))


def _evenness(rows: list[_Row]) -> float:
    width = _usual_width(rows) if rows else 1
    return (
        0
        if width == 1
        else sum(max(2, width - 1) <= len(row.cells) <= width + 1 for row in rows) / len(rows)
    )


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
    in_order = len(numbers) >= max(2, len(cells) - 1) and all(
        b == a + 1 for a, b in pairwise(numbers)
    )
    return in_order and (numbers[0] == 0 or numbers[0] >= 1900)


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
    return sum(map(bool, cells))


def _is_figure(cell: str) -> bool:
    return _FIGURE.fullmatch(cell) is not None


def _is_word(cell: str) -> bool:
    return cell.casefold() not in NO_NUMBER and not _is_figure(cell)


def _mostly_figures(column: tuple[str, ...]) -> bool:
    sample = column[-20:]
    return sum(map(_is_figure, sample)) > 4 * sum(map(_is_word, sample))
