"""Simulated traffic through the real services."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from driftseal.cases.case import Case
from driftseal.contracts.errors import Unavailable
from driftseal.contracts.settings import Settings
from driftseal.demo.scenarios import SCENARIOS
from driftseal.demo.simulation import SimulatedMonitor
from driftseal.findings.settings import FindingsSettings
from driftseal.findings.triage.queue import list_cases
from driftseal.infra.database import Database, queries
from driftseal.infra.http_server import listen
from driftseal.runtime.installation import set_up
from driftseal.runtime.services.findings import web
from driftseal.runtime.supervisor import Supervisor
from driftseal.runtime.wiring import PIPELINE, builders

_TIMEOUT_SECONDS = 120
_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class DemoOutcome:
    sent: int
    stored: int
    lost: int
    windows: int
    cases: list[Case]


@contextmanager
def demo_services(settings: Settings, with_web_app: bool) -> Iterator[Supervisor]:
    """Sets up the installation, and runs its services for the length of a `with` block."""
    set_up(settings)
    threads = builders(*PIPELINE)
    if with_web_app:
        _choose_web_port()
    else:
        threads.remove(web)
    with Supervisor(settings, threads) as supervisor:
        yield supervisor


def run_scenarios(
    settings: Settings, supervisor: Supervisor, narrate: Callable[[str], None]
) -> DemoOutcome:
    """Returns once every window is judged. Raises `Unavailable` if the services do not finish."""
    monitors = []
    for name, scenario in SCENARIOS.items():
        monitor = SimulatedMonitor(settings, name, narrate)
        scenario(monitor)
        monitors.append(monitor)

    deadline = time.monotonic() + _TIMEOUT_SECONDS
    with closing(Database.open(settings)) as database:
        while supervisor.running and time.monotonic() < deadline:
            outcome = _outcome_if_finished(database, monitors)
            if outcome:
                return outcome
            time.sleep(_POLL_SECONDS)
    raise Unavailable("the services did not finish the demo's windows: see the errors above")


def _outcome_if_finished(
    database: Database, monitors: list[SimulatedMonitor]
) -> DemoOutcome | None:
    names = [monitor.name for monitor in monitors]
    with database.reading() as connection:
        totals = queries.list_monitors(connection, names)
        cases = [case for case in list_cases(connection) if case.monitor in names]
    outcome = DemoOutcome(
        sent=sum(monitor.sent for monitor in monitors),
        stored=sum(row["stored"] for row in totals),
        lost=sum(row["lost"] for row in totals),
        windows=sum(row["windows"] for row in totals),
        cases=cases,
    )
    judged = outcome.windows - sum(row["verdicts"]["PENDING"] for row in totals)
    is_accounted_for = outcome.stored + outcome.lost == outcome.sent
    if is_accounted_for and judged == SimulatedMonitor.WINDOWS * len(monitors):
        return outcome
    return None


def _choose_web_port() -> None:
    """If the web app's port is taken, any free one takes its place in the settings."""
    wanted = FindingsSettings.load()
    try:
        listen(wanted.host, wanted.port).close()
    except Unavailable:
        with listen(wanted.host, 0) as free:
            os.environ["DRIFTSEAL_PORT"] = str(free.getsockname()[1])
