import click


@click.command("serve")
@click.argument("service", type=click.Choice(["assembler", "evaluator", "findings"]))
def command(service: str) -> None:
    """Run one service. Start more of a kind to share its partitions."""
    from driftseal.cli.logs import start_logging
    from driftseal.cli.supervisor import Supervisor
    from driftseal.cli.wiring import builders
    from driftseal.contracts.settings import Settings

    start_logging()
    with Supervisor(Settings.load(), builders(service)) as supervisor:
        supervisor.wait_for_signal()
