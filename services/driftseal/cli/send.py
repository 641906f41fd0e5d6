"""`send`: a file's rows as a monitor's traffic."""

from pathlib import Path

import click

from driftseal.cli.options import DATA, extractor_option, json_option
from driftseal.cli.output import print_json, say
from driftseal.contracts.errors import Unavailable
from driftseal.contracts.settings import Settings
from driftseal.monitors.sending import send_file


@click.command()
@click.argument("file", type=DATA)
@click.option("--monitor", required=True, help="Its published policy says which columns are sent.")
@click.option(
    "--time", metavar="COLUMN", help="The event time. [default: the policy's column, else now]"
)
@click.option(
    "--rows-per-window", type=click.IntRange(1), help='Stamp made-up times, for clock = "event".'
)
@extractor_option
@json_option
def send(
    file: Path,
    monitor: str,
    time: str | None,
    rows_per_window: int | None,
    extractor: str | None,
    as_json: bool,
) -> None:
    """Send FILE's rows to a monitor, one envelope each."""
    if time and rows_per_window:
        raise click.UsageError("give --time or --rows-per-window, not both")
    counts = send_file(Settings.load(), file, monitor, time, rows_per_window, extractor)
    if as_json:
        print_json({"monitor": monitor, "sent": counts.delivered, "dropped": counts.dropped})
    else:
        say(f"Sent {counts.delivered:,} rows to {monitor}.")
    if counts.dropped:
        raise Unavailable(
            f"{counts.dropped:,} rows were not delivered, and show as lost in their windows"
        )
