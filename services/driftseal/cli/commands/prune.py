import click

from driftseal.cli.auditing import chosen
from driftseal.cli.output import json_option, print_json, print_table, say


@click.command("prune")
@click.option(
    "--older-than",
    "age",
    required=True,
    metavar="DURATION",
    help='Since a window was last sealed: "90d".',
)
@click.option("--monitor", help="Only this monitor.")
@click.option("--dry-run", is_flag=True, help="Count, and delete nothing.")
@json_option
def command(age: str, monitor: str | None, dry_run: bool, as_json: bool) -> None:
    """Delete old windows' rows, under a signed record.

    Manifests, verdicts and baselines stay, and so do the rows behind open cases. A monitor whose evidence does not
    verify is left as it is, and the command then exits 1.
    """
    from dataclasses import replace

    from driftseal.audit import AuditReport, Pruned, prune, verify_monitor
    from driftseal.audit.database_crosscheck import open_spans, witness
    from driftseal.contracts.settings import Settings
    from driftseal.contracts.time import now, parse_duration, to_datetime
    from driftseal.infra.database import Database
    from driftseal.infra.evidence import Archive, load_signer

    try:
        before = to_datetime(max(0, now() - parse_duration(age)))
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--older-than") from None
    settings = Settings.load()
    archive, database, report, done = (
        Archive.open(settings),
        Database.open(settings),
        AuditReport(),
        [],
    )
    signer = None if dry_run else load_signer(settings, archive.trust, "policy")
    for name in chosen(set(archive.monitors()), monitor):
        with database.reading() as connection:
            scope, cases = (
                witness(connection, name, archive.trust, report),
                open_spans(connection, name),
            )
        verify_monitor(
            archive, replace(scope, lags=False), report
        )  # a window that the database lacks is only kept
        if all(problem.monitor != name for problem in report.problems):
            with report.noting(name):
                done.append(prune(archive, name, before, scope.verdicts, cases, signer))
    if as_json:
        problems = [problem._asdict() for problem in report.problems]
        print_json(
            {
                "dry_run": dry_run,
                "monitors": [pruned._asdict() for pruned in done],
                "problems": problems,
            }
        )
    else:
        print_table([field.replace("_", " ") for field in Pruned._fields], done)
        for skipped, problem in report.problems:
            say(f"{skipped} was left as it is: {problem}", err=True)
        if dry_run:
            say("Nothing was deleted.")
    click.get_current_context().exit(1 if report.problems else 0)
