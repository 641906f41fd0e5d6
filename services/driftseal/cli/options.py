"""Options that several commands share."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from driftseal.contracts.errors import BadInput

Callback = Callable[..., Any]
Decorator = Callable[[Callback], Callback]

FILE = click.Path(dir_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
DATA = click.Path(path_type=Path)  # a file, or a folder of Parquet files or of images


def together(*options: Decorator) -> Decorator:
    """Several options as one decorator. `--help` lists them in this order."""

    def decorate(callback: Callback) -> Callback:
        for option in reversed(options):
            callback = option(callback)
        return callback

    return decorate


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
extractor_option = click.option(
    "--extractor", metavar="MODEL", help="Embed a folder of images with this model."
)

# Which column is what, and what else shapes a suggested policy.
suggesting_options = together(
    click.option("--output", metavar="COLUMN", help="The model's label."),
    click.option("--score", metavar="COLUMN", help="The model's score."),
    click.option("--time", metavar="COLUMN", help="The event time."),
    click.option("--logprobs", metavar="COLUMN", help="Top-k log probabilities."),
    click.option(
        "--embedding", metavar="COLUMN", multiple=True, help="A vector of an input. Repeatable."
    ),
    click.option(
        "--output-embedding", metavar="COLUMN", multiple=True, help="A vector of the answer."
    ),
    click.option("--probabilities", metavar="COLUMN", help="Class probabilities."),
    click.option("--id", metavar="COLUMN", help="A unique id for each row."),
    click.option(
        "--segment",
        "segments",
        metavar="COLUMN",
        multiple=True,
        help="Also check each of its values alone.",
    ),
    click.option("--exclude", metavar="COLUMN", multiple=True, help="Leave it out."),
    click.option("--window", metavar="LENGTH", help="Such as 5m, 1h or 1d."),
    click.option(
        "--cycle",
        type=click.Choice(["1d", "1w"]),
        help="Compare with the same time of day or week.",
    ),
    click.option(
        "--zone", metavar="PLACE", help="The time zone of that cycle, such as America/New_York."
    ),
    click.option(
        "--alpha", type=float, help="The share of ordinary windows that may alarm. [default: 0.01]"
    ),
)


def target_options(default: str) -> Decorator:
    """`--to` and `--force`, for a command that writes one file."""
    return together(
        click.option(
            "--to",
            "target",
            type=FILE,
            default=default,
            show_default=True,
            help="The file to write.",
        ),
        click.option("--force", is_flag=True, help="Replace that file."),
    )


def require_new(target: Path, force: bool) -> None:
    if target.exists() and not force:
        raise BadInput(f"{target} exists: name another file with --to, or replace it with --force")


def parse_pairs(pairs: Iterable[str], option: str, form: str) -> dict[str, str]:
    """Reads the values of a repeated option whose `form` is such as KEY=VALUE."""
    parsed = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise BadInput(f"{option} takes {form}, not {pair!r}")
        parsed[key] = value
    return parsed
