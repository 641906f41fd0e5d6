"""`apply`, `accept`, `pause`, `retire` and `resume`: a monitor's life."""

import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

import click

from driftseal.cli.options import json_option
from driftseal.cli.output import print_json, say
from driftseal.contracts.errors import BadInput
from driftseal.contracts.settings import Settings
from driftseal.contracts.spelling import counted
from driftseal.detectors.loops import expect_short_run
from driftseal.monitors import accepting
from driftseal.monitors.declared.applying import Application, ApplyOutcome
from driftseal.monitors.declared.files import BadFiles
from driftseal.monitors.drafting import parse_time
from driftseal.monitors.rehearsal import Rehearsal
from driftseal.monitors.stopping import set_stopped
from driftseal.policy import Stop

_ALERTS_SHOWN = 10


@click.command()
@click.argument(
    "locations",
    metavar="FILE_OR_FOLDER...",
    nargs=-1,
    required=True,
    type=click.Path(path_type=Path),
)
@click.option(
    "--dry-run", is_flag=True, help="Show what would change and have alerted. Publish nothing."
)
@json_option
def apply(locations: tuple[Path, ...], dry_run: bool, as_json: bool) -> None:
    """Sign and publish each monitor whose file, defaults or reference has changed."""
    expect_short_run()
    outcomes = []
    try:
        application = Application(Settings.load(), locations, partial(say, err=True))
        for outcome in application.rehearse() if dry_run else application.publish():
            outcomes.append(outcome)
            if not as_json:
                _print_outcome(outcome, dry_run)
    except BadFiles as error:
        for problem in error.problems:
            say(problem, err=True)
        raise BadInput("nothing was published") from None
    if as_json:
        print_json({"dry_run": dry_run, "monitors": list(map(asdict, outcomes))})
        return
    actions = Counter(outcome.action for outcome in outcomes)
    verb = "would be " if dry_run else ""
    summary = ", ".join(f"{count:,} {verb}{action}" for action, count in actions.items())
    say(f"{summary}. A dry run, so nothing was published." if dry_run else f"{summary}.")


def _print_outcome(outcome: ApplyOutcome, dry_run: bool) -> None:
    monitor = outcome.monitor
    if outcome.action == "unchanged":
        return
    if outcome.action in ("paused", "retired"):
        otherwise = ", or delete the file" if outcome.action == "retired" else ""
        say(f"{monitor} is {outcome.action}: run `driftseal resume {monitor}`{otherwise}.")
        return
    verb = "Would publish" if dry_run else "Published"
    say(f"{verb} version {outcome.version} of {monitor}.")
    lines = [*outcome.differences, *outcome.notes]
    if outcome.rehearsal:
        lines += _in_words(outcome.rehearsal)
    for line in lines:
        say(f"  {line}")


def _in_words(rehearsal: Rehearsal) -> Iterator[str]:
    alerts = rehearsal.alerts
    if rehearsal.windows:
        windows = counted(rehearsal.windows, "stored window")
        yield (
            f"In {windows} it would have raised {counted(len(alerts), 'alert')}. "
            f"The stored verdicts raise {rehearsal.published_alerts:,}."
        )
    for alert in alerts[:_ALERTS_SHOWN]:
        place = "".join(f" in {column}={value}" for column, value in alert["slice"].items())
        yield f"  {alert['at']} UTC, {alert['severity']}{place}: {alert['summary']}"
    if len(alerts) > _ALERTS_SHOWN:
        yield f"  --json lists {len(alerts) - _ALERTS_SHOWN:,} more."
    yield from rehearsal.notes


@click.command()
@click.argument("monitor")
@click.option(
    "--since", metavar="TIME", help="The first window. [default: where learning or drift began]"
)
@click.option("--until", metavar="TIME", help="Where the last window ends.")
@click.option("--early", is_flag=True, help="Do not wait for the end of the learning period.")
@click.option(
    "--new-normal", is_flag=True, help="With new features, also accept drift in the old ones."
)
@click.option("--dry-run", is_flag=True, help="Show the proposal, and sign nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask. It asks only on a terminal.")
@json_option
def accept(
    monitor: str,
    since: str | None,
    until: str | None,
    early: bool,
    new_normal: bool,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Make MONITOR's baseline from its stored windows: what it has learned, or a new normal."""
    expect_short_run()
    settings = Settings.load()
    proposal = accepting.propose(settings, monitor, parse_time(since), parse_time(until), early)
    version = proposal.suite.policy.version
    for note in proposal.notes:
        say(note, err=as_json)
    if not new_normal:
        proposal.require_only_learning()
    if not dry_run:
        if not yes and sys.stdin.isatty():
            click.confirm("Sign this baseline?", abort=True, err=True)
        accepting.accept(settings, proposal)
    if as_json:
        rows = proposal.suite.reference.num_rows
        outcome = {"monitor": monitor, "version": version, "reference_rows": rows}
        print_json(outcome | {"dry_run": dry_run, "notes": proposal.notes})
    elif dry_run:
        say("A dry run, so nothing was signed.")
    else:
        say(f"Published version {version} of {monitor}. It applies from the next window.")


@click.command()
@click.argument("monitor")
@json_option
def pause(monitor: str, as_json: bool) -> None:
    """Stop MONITOR's windows until `resume`. It stays in the fleet, and keeps its cases."""
    _set_stopped(monitor, "paused", as_json)


@click.command()
@click.argument("monitor")
@json_option
def retire(monitor: str, as_json: bool) -> None:
    """End MONITOR's windows and cases, and take it out of the fleet. Its evidence stays."""
    _set_stopped(monitor, "retired", as_json)


@click.command()
@click.argument("monitor")
@json_option
def resume(monitor: str, as_json: bool) -> None:
    """Start a paused or retired MONITOR again, with the policy and baseline that it had."""
    _set_stopped(monitor, None, as_json)


def _set_stopped(monitor: str, stopped: Stop | None, as_json: bool) -> None:
    version, is_new = set_stopped(Settings.load(), monitor, stopped)
    if as_json:
        print_json({"monitor": monitor, "version": version, "stopped": stopped, "changed": is_new})
        return
    when = "now" if is_new else "already"
    say(f"{monitor} is {when} {stopped or 'running'}, by signed version {version} of its policy.")
