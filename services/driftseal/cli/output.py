"""Lines and JSON on the terminal. Users' text is never taken for terminal codes."""

import json
from datetime import datetime
from typing import Any

import click

from driftseal.contracts.spelling import printable


def say(text: str, *, err: bool = False) -> None:
    """Prints one line, to standard error if `err`."""
    click.echo(printable(text), err=err)


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2, default=datetime.isoformat))
