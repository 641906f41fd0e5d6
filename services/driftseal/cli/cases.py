"""`cases`: the queue, on the terminal."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import click

from driftseal.cases.case import Case
from driftseal.cli.options import json_option
from driftseal.cli.output import print_json, say
from driftseal.cli.tables import print_table
from driftseal.contracts.settings import Settings
from driftseal.contracts.spelling import counted, listed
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
        found = find_cases(settings, pattern, closed_too)
        print_cases(found)
        _print_summaries(found)


def print_cases(found: Sequence[Case]) -> None:
    """One row for each incident."""
    if not found:
        say("No open cases. `driftseal status` shows how much was measured.")
        return
    by_id = {case.id: case for case in found}
    followers: dict[int | None, list[Case]] = defaultdict(list)
    for case in found:
        followers[case.led_by if _has_lead_among(case, by_id) else None].append(case)
    rows = []
    for case in followers[None]:
        cells = [getattr(case, field) for field in _FIELDS]
        rows.append([*cells, _what(case, followers[case.id])])
    print_table([*_FIELDS, "what"], rows)


def _print_summaries(found: Sequence[Case]) -> None:
    """Of each row's case. They go under the table, whose columns are too narrow for a sentence."""
    by_id = {case.id: case for case in found}
    if found:
        say("")
    for case in found:
        if not _has_lead_among(case, by_id):
            say(f"#{case.id} {case.summary}")


def _what(lead: Case, followers: Sequence[Case]) -> str:
    """It names every other monitor of the incident, so that a search for one finds it."""
    what = listed(lead.features, 2) or lead.reason or ""
    monitors = sorted({case.monitor for case in followers} - {lead.monitor})
    if monitors:
        return f"{what}; also on {', '.join(monitors)}"
    return f"{what}; with {counted(len(followers), 'more case')}" if followers else what


def _has_lead_among(case: Case, by_id: Mapping[int, Case]) -> bool:
    lead = by_id.get(case.led_by or 0)
    return lead is not None and case.is_with(lead)
