"""What `serve` and `up` share: a process that runs services until it is told to stop."""

import gc
from collections.abc import Sequence

from driftseal.contracts.settings import Settings
from driftseal.runtime.health.metrics import registry_for
from driftseal.runtime.health.server import serving_health
from driftseal.runtime.supervisor import Supervisor
from driftseal.runtime.wiring import builders


def run_services(settings: Settings, services: Sequence[str]) -> None:
    """Returns after SIGINT or SIGTERM. Raises `BadInput` if a setting stops a service."""
    supervisor = Supervisor(settings, builders(*services))
    gc.freeze()  # what the imports made is never garbage
    supervisor.stop_on_signal()
    registry = registry_for(settings, supervisor, services)
    with serving_health(supervisor, registry), supervisor:
        supervisor.wait()
