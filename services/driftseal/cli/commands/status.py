from typing import Any

import click

from driftseal.cli.output import json_option, print_json, print_table, say

_ENVELOPES = ("received", "stored", "open", "duplicate", "too_late", "lost", "rejected")
_PROBLEMS_SHOWN = 20


@click.command("status")
@json_option
def command(as_json: bool) -> None:
    """Account for each monitor's envelopes and windows, and say what is set up wrongly.

    It exits 2 when the database cannot be read.
    """
    from driftseal.contracts.settings import Settings
    from driftseal.runtime.health.diagnosis import examine

    monitors, problems = examine(Settings.load())
    if as_json:
        print_json(
            {"monitors": monitors or [], "problems": [problem._asdict() for problem in problems]}
        )
    else:
        if monitors is not None:
            _print_monitors(monitors)
        for problem in problems[:_PROBLEMS_SHOWN]:
            say(problem.problem)
            say(f"  {problem.mend}")
        if len(problems) > _PROBLEMS_SHOWN:
            say(f"--json lists {len(problems) - _PROBLEMS_SHOWN:,} more.")
        elif not problems:
            say("Nothing is set up wrongly.")
    if monitors is None:
        raise SystemExit(2)


def _count(row: dict[str, Any], key: str) -> Any:
    if key == "lost" and row["timed_out"]:
        return f"at least {row[key]:,}" if row[key] else "unknown"
    return row[key]


def _print_monitors(monitors: list[dict[str, Any]]) -> None:
    if not monitors:
        say("No monitors yet. Publish a policy, and keep `driftseal up` running.")
        return
    named = [(row["monitor"] or "(no monitor)", row) for row in monitors]
    print_table(
        ["monitor", *_ENVELOPES],
        ([name, *(_count(row, key) for key in _ENVELOPES)] for name, row in named),
    )
    say("")
    print_table(
        ["monitor", "policy", "windows", "completeness", "verdicts"],
        (
            [
                name,
                row["policy_version"] or "none",
                row["windows"],
                row["completeness"],
                row["verdicts"],
            ]
            for name, row in named
        ),
    )
    say("")
    if any(row["open"] for row in monitors):
        say("Open rows are judged when their window has ended and its grace has passed.")
