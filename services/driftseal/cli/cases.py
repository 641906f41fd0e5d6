"""`cases`: the queue, on the terminal."""

from collections.abc import Sequence

import click

from driftseal.cases.case import Case
from driftseal.cli.options import json_option
from driftseal.cli.output import print_json, say
from driftseal.cli.tables import print_table
from driftseal.contracts.settings import Settings
from driftseal.contracts.spelling import listed
from driftseal.runtime.findings import cases_as_ocsf, find_cases

_FIELDS = (
    "id",
    "severity",
    "monitor",
    "segment",
    "check",
    "condition",
    "status",
    "since",
    "windows",
)


@click.command()
@click.option("--monitor", help="Only this monitor's, or those of a pattern such as 'fraud/*'.")
@click.option("--all", "closed_too", is_flag=True, help="Recovered and resolved cases too.")
@click.option("--ocsf", "as_ocsf", is_flag=True, help="Print one OCSF Detection Finding a line.")
@json_option
def cases(monitor: str | None, closed_too: bool, as_ocsf: bool, as_json: bool) -> None:
    """List what is drifting or unmeasured, the most severe first."""
    settings = Settings.load()
    pattern = monitor or "*"
    if as_ocsf:
        for line in cases_as_ocsf(settings, pattern, closed_too):
            click.echo(line)
    elif as_json:
        print_json([case.model_dump() for case in find_cases(settings, pattern, closed_too)])
    else:
        print_cases(find_cases(settings, pattern, closed_too))


def print_cases(found: Sequence[Case]) -> None:
    if not found:
        say("No open cases. `driftseal status` shows how much was measured.")
        return
    rows = []
    for case in found:
        cells = [getattr(case, field) for field in _FIELDS]
        what = listed(case.features, 2) or case.reason
        rows.append([*cells, what])
    print_table([*_FIELDS, "what"], rows)
