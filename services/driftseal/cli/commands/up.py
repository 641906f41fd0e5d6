import click

from driftseal.cli.running import run
from driftseal.cli.services import NAMES


@click.command("up")
def command() -> None:
    """Run all services in one process, after `init`'s work."""
    run(*NAMES, setting_up=True)
