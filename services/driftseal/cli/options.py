"""Options that the commands on files share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

FILE = click.Path(dir_okay=False, path_type=Path)
DATA = click.Path(path_type=Path)  # a file, or a folder of Parquet files or of images

extractor_option = click.option(
    "--extractor", metavar="MODEL", help="Embed a folder of images with this model."
)
html_option = click.option("--html", type=FILE, help="Also write one self-contained page.")
policy_option = click.option(
    "--policy", type=FILE, help="A policy file. Without one, a policy is suggested."
)

_SUGGESTING = (
    click.option("--output", metavar="COLUMN", help="The model's label."),
    click.option("--score", metavar="COLUMN", help="The model's score."),
    click.option("--time", metavar="COLUMN", help="The event time."),
    click.option("--logprobs", metavar="COLUMN", help="Top-k log probabilities."),
    click.option("--embedding", metavar="COLUMN", help="A vector."),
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


def suggesting_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Which column is what, and what else shapes a suggested policy."""
    for option in reversed(_SUGGESTING):
        command = option(command)
    return command
