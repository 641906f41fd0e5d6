"""`verify`, `replay`, `bundle` and `prune`: the commands on signed evidence."""

import shlex
from collections import defaultdict
from pathlib import Path
from typing import Any, NoReturn

import click

from driftseal.audit.bundle import export_bundle
from driftseal.audit.prune import Pruned, prune_evidence
from driftseal.audit.replay import replay_evidence
from driftseal.audit.report import AuditReport
from driftseal.audit.sources import AuditSource
from driftseal.audit.verify import verify_evidence
from driftseal.cli.options import EXISTING_FILE, FILE, json_option, together
from driftseal.cli.output import print_json, say
from driftseal.cli.tables import print_table
from driftseal.contracts.settings import Settings
from driftseal.contracts.time import now, parse_duration, to_datetime

# The counts that get a sentence of their own: for one, and for more.
_NOTES = {
    "pruned": (
        "window had its rows pruned, under a signed record.",
        "windows had their rows pruned, under a signed record.",
    ),
    "folded": (
        "window was deleted by retention, under a signed summary.",
        "windows were deleted by retention, under a signed summary.",
    ),
    "without_rows": (
        "window came without its rows, as the bundle's signed index says.",
        "windows came without their rows, as the bundle's signed index says.",
    ),
    "not_judged": ("window has no verdict yet.", "windows have no verdict yet."),
    "manifests_not_witnessed": (
        "manifest is not in the database yet.",
        "manifests are not in the database yet.",
    ),
    "verdicts_not_witnessed": (
        "verdict is not in the database yet.",
        "verdicts are not in the database yet.",
    ),
}

_monitor_option = click.option("--monitor", help="Only this monitor.")
_source_options = together(
    click.argument("bundle", type=EXISTING_FILE, required=False),
    _monitor_option,
    click.option("--trust", type=EXISTING_FILE, help="The trust file, if not this installation's."),
    click.option(
        "--store-only",
        is_flag=True,
        help="Do without the database, and so miss removed newest windows.",
    ),
)


@click.command()
@_source_options
@json_option
def verify(as_json: bool, **options: Any) -> None:
    """Check every signature, hash and chain.

    It covers the store and the database, or else one exported BUNDLE. It exits 1 if anything is
    wrong.
    """
    report = verify_evidence(Settings.load(), AuditSource(**options))
    if as_json:
        print_json(_as_json(report))
    else:
        _print_report(report, "Verified")
    _exit(report)


@click.command()
@_source_options
@click.option(
    "--export-retired",
    "export_to",
    metavar="FOLDER",
    type=click.Path(path_type=Path),
    help="Copy the windows that need an older release to a new folder, for it to replay.",
)
@json_option
def replay(export_to: Path | None, as_json: bool, **options: Any) -> None:
    """Compute every stored result again, and compare.

    It covers the store, or else one exported BUNDLE. It exits 1 if a result differs or cannot be
    computed, and 3 if the rest agree but some were made by a method that this release no longer
    has.
    """
    source = AuditSource(**options)
    report = replay_evidence(Settings.load(), source, export_to)
    if as_json:
        print_json(_as_json(report))
    else:
        _print_report(report, "Replayed")
        _advise_on_retired(report, export_to, source.trust)
    _exit(report)


@click.command()
@click.argument("case_id", metavar="CASE", type=click.IntRange(1, 2**63 - 1))
@click.argument("file", type=FILE)
@click.option(
    "--without-rows",
    is_flag=True,
    help="Leave out all rows, and so all vectors. It can then be verified, and not replayed.",
)
@json_option
def bundle(case_id: int, file: Path, without_rows: bool, as_json: bool) -> None:
    """Export a case's evidence as a zip file.

    `verify` and `replay` take the FILE on any machine that has the public keys. It holds the rows
    of the case's windows and of their baselines.
    """
    index = export_bundle(Settings.load(), case_id, file, has_rows=not without_rows)
    if as_json:
        print_json(index.model_dump() | {"file": str(file)})
    else:
        say(f"Wrote {file}: manifests {index.first} to {index.last} of {index.monitor}.")


@click.command()
@click.option(
    "--older-than",
    "age",
    required=True,
    metavar="DURATION",
    help='Since a window was last sealed: "90d".',
)
@_monitor_option
@click.option("--dry-run", is_flag=True, help="Count, and delete nothing.")
@json_option
def prune(age: str, monitor: str | None, dry_run: bool, as_json: bool) -> None:
    """Delete old windows' rows, under a signed record.

    Manifests, verdicts and baselines stay, and so do the rows behind open cases. A monitor whose
    evidence does not verify is left as it is, and the command then exits 1.
    """
    try:
        before = to_datetime(max(0, now() - parse_duration(age)))
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--older-than") from None
    pruned, report = prune_evidence(Settings.load(), monitor, before, dry_run)
    if as_json:
        monitors = [counts._asdict() for counts in pruned]
        problems = [problem._asdict() for problem in report.problems]
        print_json({"dry_run": dry_run, "monitors": monitors, "problems": problems})
    else:
        print_table([field.replace("_", " ") for field in Pruned._fields], pruned)
        for name, problem in report.problems:
            say(f"{name} was left as it is: {problem}", err=True)
        if dry_run:
            say("Nothing was deleted.")
    _exit(report)


def _exit(report: AuditReport) -> NoReturn:
    if report.problems:
        raise click.exceptions.Exit(1)
    raise click.exceptions.Exit(3 if report.retired else 0)


def _nonzero_counts(report: AuditReport) -> dict[str, int]:
    return {name: count for name, count in report.counts.items() if count}


def _as_json(report: AuditReport) -> dict[str, Any]:
    outcome = {
        "ok": not (report.problems or report.retired),
        "counts": _nonzero_counts(report),
        "problems": [problem._asdict() for problem in report.problems],
    }
    if report.found:
        outcome["found"] = report.found
    for fate, moment in report.sealed_by.items():
        outcome[f"{fate}_sealed_by"] = moment.isoformat()
    if report.retired:
        outcome["not_replayed"] = [result._asdict() for result in report.retired]
    return outcome


def _print_report(report: AuditReport, verb: str) -> None:
    for sentence in report.found:
        say(sentence)
    for monitor, problem in report.problems:
        say(f"{monitor}: {problem}" if monitor else problem)
    _print_retired(report)

    counts = _nonzero_counts(report)
    figures = [
        f"{name.replace('_', ' ')} {counts[name]:,}" for name in counts if name not in _NOTES
    ]
    say(f"{verb}: {', '.join(figures) or 'nothing'}.")
    for name, (singular, plural) in _NOTES.items():
        if name in counts:
            note = singular if counts[name] == 1 else plural
            say(f"{counts[name]:,} {note}")
        if name in report.sealed_by:
            moment = f"{report.sealed_by[name]:%Y-%m-%d %H:%M} UTC"
            say(f"  The assembler's signatures show that they were all sealed by {moment}.")

    if report.problems:
        say(f"Problems: {len(report.problems):,}.")
    elif report.retired:
        say(f"Not replayed: {len(report.retired):,} results. Nothing else differs.")
    else:
        say("All of it holds.")


def _print_retired(report: AuditReport) -> None:
    verdicts = defaultdict(list)
    for result in report.retired:
        verdicts[result.monitor, result.method, result.release].append(result.verdict)
    for (monitor, method, release), paths in verdicts.items():
        where = paths[0]
        if paths[-1] != paths[0]:
            where += f" to {Path(paths[-1]).name}"
        say(
            f"{monitor}: {len(paths):,} results in {where} were made by {method}, "
            f"which needs release {release}"
        )


def _advise_on_retired(report: AuditReport, export_to: Path | None, trust: Path | None) -> None:
    for release in sorted({result.release for result in report.retired}):
        if export_to is None:
            say(
                f"Release {release} reports newer windows as malformed, so give it a copy of its "
                "own: run this again with --export-retired FOLDER."
            )
            continue
        store = export_to / release
        command = f"DRIFTSEAL_STORE={shlex.quote(str(store))} driftseal replay --store-only"
        if trust:
            command += f" --trust {shlex.quote(str(trust))}"
        say(f"Copied the windows of {release} to {store}. With that release installed, run:")
        say(f"  {command}")
