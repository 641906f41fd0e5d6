"""What commands print. Users' text is never taken for markup or terminal codes."""

import io
import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

from driftseal.contracts.spelling import printable

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def say(text: str, *, err: bool = False) -> None:
    click.echo(printable(text), err=err)


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2, default=datetime.isoformat))


def console() -> "Console":
    """Rich is imported late, so that `--help` is quick. Output that goes to a file or pipe is hardly ever folded."""
    from rich.console import Console

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(
            errors="replace"
        )  # a name that the locale cannot spell must not cost the table
    out = Console(highlight=False)
    return out if out.is_terminal else Console(highlight=False, width=200)


def new_table(*headings: str) -> "Table":
    from rich import box
    from rich.table import Column, Table

    columns = (Column(heading, overflow="fold") for heading in headings)
    return Table(
        *columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True
    )


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich.text import Text

    rows, table = list(rows), new_table(*headings)
    for at, column in enumerate(table.columns):
        if rows and all(isinstance(row[at], int | float | None) for row in rows):
            column.justify = "right"
    for row in rows:
        table.add_row(*(Text(printable(_cell(value))) for value in row))
    console().print(table)


def _cell(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{count:,} {name}" for name, count in value.items())
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    return f"{value:,}" if isinstance(value, int) else "" if value is None else str(value)
