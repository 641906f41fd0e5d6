"""Tables on the terminal. Users' text is never taken for markup."""

import io
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from driftseal.contracts.spelling import printable

_WIDTH_OF_A_PIPE = 200  # so that lines in a file are hardly ever folded


def console() -> Console:
    """For standard output."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the locale cannot encode must not cost the whole table.
        sys.stdout.reconfigure(errors="replace")
    terminal = Console(highlight=False)
    if terminal.is_terminal:
        return terminal
    return Console(highlight=False, width=_WIDTH_OF_A_PIPE)


def new_table(*headings: str) -> Table:
    columns = [Column(heading, overflow="fold") for heading in headings]
    return Table(
        *columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True
    )


def plain_text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Columns of numbers are aligned to the right."""
    rows = list(rows)
    table = new_table(*headings)
    for index, column in enumerate(table.columns):
        if rows and all(isinstance(row[index], int | float | None) for row in rows):
            column.justify = "right"
    for row in rows:
        table.add_row(*(plain_text(_cell(value)) for value in row))
    console().print(table)


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, Mapping):
        return ", ".join(f"{count:,} {name}" for name, count in value.items())
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    if isinstance(value, int):
        return f"{value:,}"
    return str(value)
