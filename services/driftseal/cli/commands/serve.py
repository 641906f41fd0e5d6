import click

from driftseal.cli.running import run
from driftseal.cli.services import NAMES


@click.command("serve")
@click.argument("service", type=click.Choice(NAMES))
def command(service: str) -> None:
    """Run one service. Start more of a kind to share its work."""
    run(service)
