import click

from driftseal.cli.output import json_option, print_json, print_table, say

_ENVELOPES = ("received", "stored", "open", "duplicate", "too_late", "lost", "rejected")


@click.command("status")
@json_option
def command(as_json: bool) -> None:
    """Account for each monitor's envelopes and windows."""
    from driftseal.contracts.settings import Settings
    from driftseal.findings.storage import Database, queries

    with Database.open(Settings.load()).reading() as connection:
        monitors = queries.list_monitors(connection)
    if as_json:
        print_json({"monitors": monitors})
        return
    if not monitors:
        say("No monitors yet. Publish a policy, and keep `driftseal up` running.")
        return
    named = [(row["monitor"] or "(no monitor)", row) for row in monitors]
    print_table(["monitor", *_ENVELOPES], ([name, *(row[key] for key in _ENVELOPES)] for name, row in named))
    say("")
    print_table(
        ["monitor", "policy", "windows", "completeness", "verdicts"],
        (
            [name, row["policy_version"] or "none", row["windows"], row["completeness"], row["verdicts"]]
            for name, row in named
        ),
    )
