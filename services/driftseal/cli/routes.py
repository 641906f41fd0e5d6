"""`routes`: where cases go, and whether they arrive."""

from pathlib import Path

import click

from driftseal.cases.case import ALL_CHECKS, SEVERITIES
from driftseal.cli.options import json_option, parse_pairs
from driftseal.cli.output import print_json, say
from driftseal.cli.tables import print_table
from driftseal.contracts.settings import Settings
from driftseal.policy.severity import Severity
from driftseal.runtime.findings import delivery_health, drop_destination, preview_route


@click.group()
def routes() -> None:
    """See where cases go, and whether they arrive."""


@routes.command()
@click.argument("monitor")
@click.option("--check", type=click.Choice(ALL_CHECKS), default="input", show_default=True)
@click.option("--severity", type=click.Choice(SEVERITIES), default="high", show_default=True)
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
    severity: Severity,
    pairs: tuple[str, ...],
    file: Path | None,
    as_json: bool,
) -> None:
    """Show where a case of MONITOR would go. Nothing is sent."""
    given = parse_pairs(pairs, "--label", "KEY=VALUE")
    route, labels = preview_route(Settings.load(), monitor, given, check, severity, file)
    if as_json:
        print_json(vars(route) | {"labels": labels})
        return
    label_list = ", ".join(f"{key}={value}" for key, value in labels.items())
    rule_list = ", ".join(map(str, route.rules))
    say(f"Labels:       {label_list or 'none'}")
    say(f"Rules:        {rule_list or 'none matches'}")
    say(f"Team:         {route.team or 'none'}")
    say(f"Destinations: {', '.join(route.destinations)}")


@routes.command()
@json_option
def status(as_json: bool) -> None:
    """Show what each destination has taken, what waits, and its last error."""
    destinations = delivery_health(Settings.load())
    if as_json:
        print_json([health.model_dump() for health in destinations])
        return
    rows = [
        [each.name, each.delivered, each.waiting, each.waiting_since, each.failures, each.error]
        for each in destinations
    ]
    print_table(["destination", "delivered", "waiting", "since", "failures", "last error"], rows)


@routes.command()
@click.argument("destination")
@json_option
def drop(destination: str, as_json: bool) -> None:
    """Discard the events that wait for a DESTINATION which is no longer in the routes file."""
    dropped = drop_destination(Settings.load(), destination)
    if as_json:
        print_json({"dropped": dropped})
    else:
        say(f"Dropped {dropped:,} events for {destination}.")
