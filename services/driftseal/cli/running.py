"""What `serve` and `up` share: a process that runs services until it is told to stop."""

import gc

from driftseal.cli.process import tune_for_services


def run(*services: str, setting_up: bool = False) -> None:
    tune_for_services(services)
    from driftseal.cli.health.metrics import registry_for
    from driftseal.cli.health.server import serving_health
    from driftseal.cli.logs import start_logging
    from driftseal.cli.supervisor import Supervisor
    from driftseal.cli.wiring import builders, set_up
    from driftseal.contracts.settings import Settings

    start_logging()
    settings = Settings.load()
    if setting_up:
        set_up(settings)
    supervisor = Supervisor(settings, builders(*services))
    gc.freeze()
    supervisor.stop_on_signal()
    with serving_health(supervisor, registry_for(settings, supervisor, services)), supervisor:
        supervisor.wait()
