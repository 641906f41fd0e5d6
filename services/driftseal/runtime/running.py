"""What `serve` and `up` share: a process that runs services until it is told to stop."""

import gc

from driftseal.runtime.process import tune_for_services


def run(*services: str, setting_up: bool = False) -> None:
    tune_for_services(services)
    from driftseal.contracts.settings import Settings
    from driftseal.runtime.health.metrics import registry_for
    from driftseal.runtime.health.server import serving_health
    from driftseal.runtime.logs import start_logging
    from driftseal.runtime.supervisor import Supervisor
    from driftseal.runtime.wiring import builders, set_up

    start_logging()
    settings = Settings.load()
    if setting_up:
        set_up(settings)
    supervisor = Supervisor(settings, builders(*services))
    gc.freeze()
    supervisor.stop_on_signal()
    with serving_health(supervisor, registry_for(settings, supervisor, services)), supervisor:
        supervisor.wait()
