"""The work of the `cases` and `routes` commands, on the findings service's database."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path

from driftseal.cases.case import Case
from driftseal.cases.events import Change
from driftseal.contracts.errors import BadInput
from driftseal.contracts.settings import Settings
from driftseal.findings.routing import ocsf, outbox, removed
from driftseal.findings.routing.details import Details
from driftseal.findings.routing.rules import Route, Routes
from driftseal.findings.settings import FindingsSettings
from driftseal.findings.triage import history, queue
from driftseal.infra.access.scope import Scope
from driftseal.infra.database import Database
from driftseal.infra.evidence import Archive
from driftseal.policy.severity import Severity


def find_cases(settings: Settings, pattern: str, closed_too: bool) -> list[Case]:
    """Those of the monitors that match the pattern, the most severe first."""
    wanted = queue.CaseFilter() if closed_too else queue.OPEN
    with closing(Database.open(settings)) as database, database.reading() as connection:
        return queue.list_cases(connection, wanted, Scope((pattern,)))


def cases_as_ocsf(settings: Settings, pattern: str, closed_too: bool) -> Iterator[str]:
    """The same cases, each as the OCSF line of its latest change."""
    wanted = queue.CaseFilter() if closed_too else queue.OPEN
    site_url = FindingsSettings.load().public_url
    with closing(Database.open(settings)) as database, database.reading() as connection:
        details = Details(connection, Archive.open(settings))
        for case in queue.list_cases(connection, wanted, Scope((pattern,))):
            [latest] = history.lines(connection, case.id, limit=1)
            change = Change(**dict(latest), case=case)
            yield ocsf.to_line(ocsf.render(change, site_url, details))


def preview_route(
    settings: Settings,
    monitor: str,
    more_labels: Mapping[str, str],
    check: str,
    severity: Severity,
    routes_file: Path | None,
) -> tuple[Route, dict[str, str]]:
    """Where such a case would go, and the labels that it would have."""
    try:
        labels = dict(Archive.open(settings).newest_policy(monitor).document.policy.labels)
    except BadInput:  # routes can be tried before the monitor has a policy
        labels = {}
    labels.update(more_labels)
    route = Routes.load(settings, routes_file).route(monitor, labels, check, severity)
    return route, labels


def delivery_health(settings: Settings) -> list[outbox.Health]:
    """How delivery is going to each destination."""
    with closing(Database.open(settings)) as database, database.reading() as connection:
        return outbox.health(connection)


def drop_destination(settings: Settings, name: str) -> int:
    """Discards its waiting events, and returns their count. Raises `BadInput` if it is in use."""
    with closing(Database.open(settings)) as database, database.writing() as connection:
        known = {health.name: health for health in outbox.health(connection)}
        if name == outbox.NOT_ROUTED or name not in known:
            raise BadInput(f"there is no destination {name!r}: see `driftseal routes status`")
        # The database decides, since this machine's routes file may not be the service's.
        if not known[name].is_removed:
            raise BadInput(
                f"{name} is in use: take it out of the findings service's routes file, "
                "and restart it"
            )
        return removed.drop(connection, name)
