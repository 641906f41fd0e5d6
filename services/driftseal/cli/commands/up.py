import click


@click.command("up")
def command() -> None:
    """Run all services in one process, after `init`'s work."""
    from driftseal.cli.logs import start_logging
    from driftseal.cli.supervisor import Supervisor
    from driftseal.cli.wiring import PIPELINE, builders, set_up
    from driftseal.contracts.settings import Settings

    start_logging()
    settings = Settings.load()
    set_up(settings)
    with Supervisor(settings, builders(*PIPELINE)) as supervisor:
        supervisor.wait_for_signal()
