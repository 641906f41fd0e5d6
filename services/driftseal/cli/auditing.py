"""What `verify` and `replay` share: their options, what they cover, and how they end."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from driftseal.cli.output import json_option, print_json, say
from driftseal.contracts.errors import BadInput

if TYPE_CHECKING:
    from driftseal.audit import ChainSpan
    from driftseal.infra.evidence import Archive

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_OPTIONS = (
    click.argument("bundle", type=_FILE, required=False),
    click.option("--monitor", help="Only this monitor."),
    click.option("--trust", type=_FILE, help="The trust file, if not this installation's."),
    click.option(
        "--store-only",
        is_flag=True,
        help="Do without the database, and so miss removed newest windows.",
    ),
    json_option,
)
_NOTES = {
    "pruned": "windows had their rows pruned, under a signed record.",
    "not_judged": "windows have no verdict yet.",
    "manifests_not_witnessed": "manifests are not in the database yet.",
    "verdicts_not_witnessed": "verdicts are not in the database yet.",
}


def audit_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def scopes(
    report: "AuditReport",
    bundle: Path | None,
    monitor: str | None,
    trust: Path | None,
    store_only: bool,
) -> Iterator[tuple["Archive", "ChainSpan"]]:
    from driftseal.audit import ChainSpan, open_bundle
    from driftseal.contracts.settings import Settings
    from driftseal.infra.evidence import Archive, Trust

    settings = Settings.load().model_copy(update={"trust": trust} if trust else {})
    if bundle:
        with report.noting(None):
            archive, scope = open_bundle(bundle, Trust.load(settings), report)
            yield from ((archive, scope) for _ in chosen({scope.monitor}, monitor))
        return
    archive = Archive.open(settings)
    if store_only:
        archive.partition_count()  # a mistyped store is not an empty one in good order
        yield from ((archive, ChainSpan(name)) for name in chosen(set(archive.monitors()), monitor))
        return

    from driftseal.audit.database_crosscheck import witness, witnessed_monitors
    from driftseal.infra.database import Database

    database = Database.open(settings)
    with database.reading() as connection:
        names = witnessed_monitors(connection).union(archive.monitors())
    for name in chosen(names, monitor):
        # The database is read first: the services write to the store before it, so the store then holds no less.
        with database.reading() as connection:
            scope = witness(connection, name, archive.trust, report)
        yield archive, scope
    database.close()


def chosen(names: set[str], monitor: str | None) -> list[str]:
    if monitor is not None and monitor not in names:
        raise BadInput(f"there is no evidence for a monitor {monitor!r}")
    return [monitor] if monitor else sorted(names)


def conclude(report: "AuditReport", verb: str, as_json: bool) -> None:
    """Exits 1 if anything is wrong, and else 3 if some results could not be replayed."""
    counts: dict[str, Any] = dict(+report.counts)
    exit_code = 1 if report.problems else 3 if report.retired else 0
    if as_json:
        outcome = {
            "ok": not exit_code,
            "counts": counts,
            "problems": [problem._asdict() for problem in report.problems],
        }
        if report.retired:
            outcome["not_replayed"] = [result._asdict() for result in report.retired]
        print_json(outcome)
    else:
        for monitor, problem in report.problems:
            say(f"{monitor}: {problem}" if monitor else problem)
        _name_retired(report)
        figures = [
            f"{name.replace('_', ' ')} {count:,}"
            for name, count in counts.items()
            if name not in _NOTES
        ]
        say(f"{verb}: {', '.join(figures) or 'nothing'}.")
        for name in filter(counts.get, _NOTES):
            say(f"{counts[name]:,} {_NOTES[name]}")
        if report.problems:
            say(f"Problems: {len(report.problems):,}.")
        elif report.retired:
            say(f"Not replayed: {len(report.retired):,} results. Nothing else differs.")
        else:
            say("All of it holds.")
    click.get_current_context().exit(exit_code)


def _name_retired(report: "AuditReport") -> None:
    verdicts = defaultdict(list)
    for result in report.retired:
        verdicts[result.monitor, result.method, result.release].append(result.verdict)
    for (monitor, method, release), paths in verdicts.items():
        span = paths[0] if paths[0] == paths[-1] else f"{paths[0]} to {Path(paths[-1]).name}"
        say(
            f"{monitor}: {len(paths):,} results in {span} were made by {method}, "
            f"which this release no longer has: replay them with {release}"
        )
