"""Simulated traffic through the real services. Each module in `scenarios/` plays one monitor."""

import os
import pkgutil
import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

from driftseal.contracts.errors import Unavailable
from driftseal.contracts.settings import Settings
from driftseal.demo import scenarios
from driftseal.demo.stage import Stage
from driftseal.findings.settings import FindingsSettings
from driftseal.findings.triage.queue import list_cases
from driftseal.infra.access import Principal, tokens
from driftseal.infra.database import Database, queries
from driftseal.infra.http_server import listen
from driftseal.runtime.supervisor import Supervisor

_PATIENCE_SECONDS = 120


def run_demo(
    settings: Settings, supervisor: Supervisor, narrate: Callable[[str], None]
) -> dict[str, Any]:
    stages = []
    for module in pkgutil.iter_modules(scenarios.__path__):
        stages.append(Stage(settings, module.name, narrate))
        import_module(f"{scenarios.__name__}.{module.name}").play(stages[-1])
    names, sent = {stage.monitor for stage in stages}, sum(stage.sent for stage in stages)

    database, deadline = Database.open(settings), time.monotonic() + _PATIENCE_SECONDS
    while supervisor.running and time.monotonic() < deadline:
        with database.reading() as connection:
            monitors = [row for row in queries.list_monitors(connection) if row["monitor"] in names]
            cases = [case.model_dump() for case in list_cases(connection) if case.monitor in names]
        totals = {key: sum(row[key] for row in monitors) for key in ("stored", "lost", "windows")}
        judged = totals["windows"] - sum(row["verdicts"]["PENDING"] for row in monitors)
        if totals["stored"] + totals["lost"] == sent and judged == Stage.WINDOWS * len(stages):
            return {"sent": sent, **totals, "cases": cases, "home": str(settings.home)}
        time.sleep(0.1)
    raise Unavailable("the services did not finish the demo's windows: see the errors above")


def find_a_port() -> None:
    """The web app's usual one, or any that is free when that is taken."""
    wanted = FindingsSettings.load()
    try:
        listen(wanted.host, wanted.port).close()
    except Unavailable:
        with listen(wanted.host, 0) as free:
            os.environ["DRIFTSEAL_PORT"] = str(free.getsockname()[1])


def sign_in_link(settings: Settings) -> str:
    with Database.open(settings).writing() as connection:
        return tokens.link(
            connection, Principal("demo", "admin"), FindingsSettings.load().public_url
        )
