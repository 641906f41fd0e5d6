"""`status`: each monitor's accounts, and what is set up wrongly."""

from collections.abc import Sequence
from typing import Any

import click

from driftseal.cli.options import json_option
from driftseal.cli.output import print_json, say
from driftseal.cli.tables import print_table
from driftseal.contracts.settings import Settings
from driftseal.contracts.spelling import counted
from driftseal.runtime.health.diagnosis import examine
from driftseal.runtime.health.diagnosis.problem import SetupProblem
from driftseal.runtime.health.diagnosis.traffic import NO_MONITOR

Totals = dict[str, Any]

_ENVELOPE_COUNTS = ("received", "stored", "open", "duplicate", "too_late", "lost", "rejected")
_PROBLEMS_SHOWN = 20


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Account for each monitor's envelopes and windows, and say what is set up wrongly.

    It exits 2 when the database cannot be read.
    """
    monitors, problems, last_round, delay = examine(Settings.load())
    retired = [totals for totals in monitors or () if totals["stage"] == "retired"]
    fleet = [totals for totals in monitors or () if totals["stage"] != "retired"]
    if as_json:
        found = [problem._asdict() for problem in problems]
        outcome: dict[str, Any] = {"monitors": fleet, "retired": retired, "problems": found}
        outcome["behind_seconds"] = delay.seconds if delay else None
        if last_round:
            outcome["retention"] = last_round.model_dump(mode="json")
        print_json(outcome)
    else:
        if monitors is not None:
            _print_monitors(fleet)
        if fleet and delay and not delay.is_notable:  # a long one is among the problems
            say(delay.sentence())
        if last_round:
            say(last_round.sentence())
        _print_problems(problems)
    if monitors is None:
        raise click.exceptions.Exit(2)


def _print_monitors(monitors: Sequence[Totals]) -> None:
    if not monitors:
        say("No monitors yet. Publish a policy, and keep `driftseal up` running.")
        return
    print_table(["monitor", *_ENVELOPE_COUNTS], map(_envelope_row, monitors))
    say("")
    headings = ["monitor", "policy", "windows", "completeness", "verdicts"]
    print_table(headings, map(_window_row, monitors))
    say("")
    if any(totals["open"] for totals in monitors):
        say("Open rows are judged when their window has ended and its grace has passed.")
    if any(totals["verdicts"]["PENDING"] for totals in monitors):
        say("A PENDING window is sealed and stored, and waits for the evaluator's verdict.")
    for totals in monitors:
        if totals["timed_out"]:
            say(
                f"{_name(totals)}: how many are lost is unknown, because "
                f"{counted(totals['timed_out'], 'producer')} timed out without closing. "
                "What a producer had not yet sent cannot be counted."
            )


def _name(totals: Totals) -> str:
    return totals["monitor"] or NO_MONITOR


def _envelope_row(totals: Totals) -> list[Any]:
    counts = {key: totals[key] for key in _ENVELOPE_COUNTS}
    if totals["timed_out"]:
        lost = totals["lost"]
        counts["lost"] = f"at least {lost:,}" if lost else "unknown"
    return [_name(totals), *counts.values()]


def _window_row(totals: Totals) -> list[Any]:
    version = totals["policy_version"] or "none"
    if totals["stage"]:
        version = f"{version}, {totals['stage']}"
    return [_name(totals), version, totals["windows"], totals["completeness"], totals["verdicts"]]


def _print_problems(problems: Sequence[SetupProblem]) -> None:
    if not problems:
        say("Nothing is set up wrongly.")
    for problem in problems[:_PROBLEMS_SHOWN]:
        say(problem.problem)
        say(f"  {problem.mend}")
    if len(problems) > _PROBLEMS_SHOWN:
        say(f"--json lists {len(problems) - _PROBLEMS_SHOWN:,} more.")
