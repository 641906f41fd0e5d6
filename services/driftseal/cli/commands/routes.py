from pathlib import Path
from typing import TYPE_CHECKING

import click

from driftseal.cli.output import json_option, print_json, print_table, say

if TYPE_CHECKING:
    from driftseal.policy.severity import Severity

from driftseal.cases.case import ALL_CHECKS


@click.group("routes")
def command() -> None:
    """See where cases go, and whether they arrive."""


@command.command()
@click.argument("monitor")
@click.option("--check", type=click.Choice(ALL_CHECKS), default="input", show_default=True)
@click.option(
    "--severity",
    type=click.Choice(["low", "medium", "high", "critical"]),
    default="high",
    show_default=True,
)
@click.option(
    "--label",
    "pairs",
    multiple=True,
    metavar="KEY=VALUE",
    help="Beside those of the published policy.",
)
@click.option(
    "--file", type=click.Path(path_type=Path), help="Another routes file than the one in use."
)
@json_option
def preview(
    monitor: str,
    check: str,
    severity: "Severity",
    pairs: tuple[str, ...],
    file: Path | None,
    as_json: bool,
) -> None:
    """Show where a case of MONITOR would go. Nothing is sent."""
    from contextlib import suppress

    from driftseal.contracts.errors import BadInput
    from driftseal.contracts.settings import Settings
    from driftseal.findings.routing.rules import Routes
    from driftseal.infra.evidence import Archive

    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("write it as KEY=VALUE", param_hint="--label")
    settings, labels = Settings.load(), dict(pair.split("=", 1) for pair in pairs)
    with suppress(BadInput):  # routes can be tried before the monitor has a policy
        labels = Archive.open(settings).newest_policy(monitor).document.policy.labels | labels
    route = Routes.load(settings, file).route(monitor, labels, check, severity)
    if as_json:
        print_json(vars(route) | {"labels": labels})
        return
    say(f"Labels:       {', '.join(f'{key}={value}' for key, value in labels.items()) or 'none'}")
    say(f"Rules:        {', '.join(map(str, route.rules)) or 'none matches'}")
    say(f"Team:         {route.team or 'none'}")
    say(f"Destinations: {', '.join(route.destinations)}")


@command.command()
@json_option
def status(as_json: bool) -> None:
    """Show what each destination has taken, what waits, and its last error."""
    from driftseal.contracts.settings import Settings
    from driftseal.findings.routing import outbox
    from driftseal.infra.database import Database

    with Database.open(Settings.load()).reading() as connection:
        found = outbox.health(connection)
    if as_json:
        print_json([each.model_dump() for each in found])
        return
    print_table(
        ["destination", "delivered", "waiting", "since", "failures", "last error"],
        (
            [each.name, each.delivered, each.waiting, each.waiting_since, each.failures, each.error]
            for each in found
        ),
    )


@command.command()
@click.argument("destination")
@json_option
def drop(destination: str, as_json: bool) -> None:
    """Discard the events that wait for a DESTINATION which is no longer in the routes file."""
    from driftseal.contracts.errors import BadInput
    from driftseal.contracts.settings import Settings
    from driftseal.findings.routing import outbox, removed
    from driftseal.infra.database import Database

    with Database.open(Settings.load()).writing() as connection:
        known = {
            each.name: each for each in outbox.health(connection) if each.name != outbox.NOT_ROUTED
        }
        if destination not in known:
            raise BadInput(
                f"there is no destination {destination!r}: see `driftseal routes status`"
            )
        if (
            known[destination].error != removed.REMOVED
        ):  # this machine's routes file may not be the service's
            raise BadInput(
                f"{destination} is in use: take it out of the findings service's routes file, and restart it"
            )
        dropped = removed.drop(connection, destination)
    if as_json:
        print_json({"dropped": dropped})
    else:
        say(f"Dropped {dropped:,} events for {destination}.")
