import click

from driftseal.runtime.running import run
from driftseal.runtime.services import NAMES


@click.command("serve")
@click.argument("service", type=click.Choice(NAMES))
def command(service: str) -> None:
    """Run one service. Start more of a kind to share its work."""
    run(service)
