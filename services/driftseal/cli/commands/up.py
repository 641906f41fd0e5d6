import click

from driftseal.runtime.running import run
from driftseal.runtime.services import NAMES


@click.command("up")
def command() -> None:
    """Run all services in one process, after `init`'s work."""
    run(*NAMES, setting_up=True)
