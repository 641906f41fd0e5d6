"""`init`, `up` and `serve`: setting an installation up, and running its services.

The process is tuned for its services before NumPy and Arrow load, so nothing that loads them is
imported at the top.
"""

from collections.abc import Sequence

import click

from driftseal.cli.options import json_option
from driftseal.cli.output import print_json, say
from driftseal.contracts.settings import Settings
from driftseal.runtime.logs import start_logging
from driftseal.runtime.process import tune_for_services
from driftseal.runtime.services import NAMES


@click.command()
@click.option(
    "--partitions",
    type=click.IntRange(1, 10_000),
    help="It cannot be changed later. [default: 12 on Kafka, else 1]",
)
@json_option
def init(partitions: int | None, as_json: bool) -> None:
    """Make the keys, topics and tables. It is safe to run again."""
    from driftseal.runtime.installation import set_up  # noqa: PLC0415 (see the module's docstring)

    outcome = set_up(Settings.load(), partitions)
    if as_json:
        print_json(vars(outcome))
        return
    keys = "made" if outcome.made_keys else "kept"
    say(f"Keys: {keys}; the trust file is {outcome.trust}")
    say(f"Topics and tables: ready. Partitions: {outcome.partitions}")
    for warning in outcome.warnings:
        say(f"Warning: {warning}.")


@click.command()
def up() -> None:
    """Run all services in one process, after `init`'s work."""
    tune_for_services(NAMES)
    from driftseal.runtime.installation import set_up  # noqa: PLC0415 (only after the tuning)

    start_logging()
    set_up(Settings.load())
    _run(NAMES)


@click.command()
@click.argument("service", type=click.Choice(NAMES))
def serve(service: str) -> None:
    """Run one service. Start more of a kind to share its work."""
    tune_for_services([service])
    start_logging()
    _run([service])


def _run(services: Sequence[str]) -> None:
    from driftseal.runtime.running import run_services  # noqa: PLC0415 (only after the tuning)

    run_services(Settings.load(), services)
