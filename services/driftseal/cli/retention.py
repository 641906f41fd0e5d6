"""`retention`: what the retention service would delete now, and when it last ran."""

import click

from driftseal.audit.retention.key import missing_key
from driftseal.audit.retention.round import COUNTS, Round, plan_round
from driftseal.audit.retention.settings import RetentionSettings, unknown_variables
from driftseal.cli.options import json_option
from driftseal.cli.output import print_json, say
from driftseal.cli.tables import print_table
from driftseal.contracts.settings import Settings
from driftseal.contracts.spelling import counted

_SHOWN = [name for name in COUNTS if name != "locked_files"]  # only deleting finds a lock


@click.command()
@click.option("--monitor", help="Only this monitor.")
@json_option
def retention(monitor: str | None, as_json: bool) -> None:
    """Show what retention would delete now, and when it last ran. This deletes nothing.

    It goes by DRIFTSEAL_RETAIN_ROWS, DRIFTSEAL_RETAIN_WINDOWS and DRIFTSEAL_RETAIN_HISTORY as they
    are set here, so you can try periods before the service gets them. It exits 1 if old evidence
    does not verify, which retention leaves as it is.
    """
    for variable in unknown_variables():
        say(f"{variable} is not a setting, so it is ignored. See --help.", err=True)
    periods = RetentionSettings.load()
    settings = Settings.load()
    planned, last = plan_round(settings, periods, monitor)
    cause = missing_key(settings, periods)
    if cause:
        say(f"Neither the service nor `driftseal up` would start: {cause}.", err=True)
    rows = [
        [name, *(counts[column] for column in _SHOWN)]
        for name, counts in sorted(planned.by_monitor.items())
        if counts.total()
    ]
    if as_json:
        outcome = {
            "settings": periods.model_dump(),
            "monitors": [dict(zip(["monitor", *_SHOWN], row, strict=True)) for row in rows],
            "undelivered_events": planned.undelivered_events,
            "problems": [problem._asdict() for problem in planned.report.problems],
            "last_round": last and last.model_dump(mode="json"),
        }
        print_json(outcome)
    else:
        _print_plan(periods, planned, rows)
        say(last.sentence() if last else "Retention has never run.")
    raise click.exceptions.Exit(1 if planned.report.problems else 0)


def _print_plan(periods: RetentionSettings, planned: Round, rows: list[list[object]]) -> None:
    counts = planned.counts
    kept = counts.pop("kept_for_cases")
    if not periods.is_on:
        say("No DRIFTSEAL_RETAIN_ period is set here, so nothing would be deleted.")
    elif not any(counts.values()):
        say("Nothing would be deleted now.")
        if kept:
            say(f"Cases keep {counted(kept, 'old window')}.")
    elif rows:
        say("A round would now delete these, apart from the windows that are kept for cases:")
        print_table(["monitor", *(name.replace("_", " ") for name in _SHOWN)], rows)
    if periods.deletes_evidence:
        say("A window's age counts from when it was sealed, and not from its rows' times.")
    if planned.undelivered_events:
        say(f"It would drop {counted(planned.undelivered_events, 'undelivered event')}.")
    for name, problem in planned.report.problems:
        say(f"{name} would keep what does not verify: {problem}", err=True)
