"""`check` and `backtest`, which work on files and need no installation."""

from pathlib import Path
from typing import Any

import click

from driftseal import offline
from driftseal.cli.options import DATA, FILE, extractor_option, json_option, suggesting_options
from driftseal.cli.views import show_backtest, show_check
from driftseal.contracts.spelling import counted
from driftseal.detectors.loops import expect_short_run
from driftseal.offline.column_notes import footnotes, require_some_column, unshared_columns
from driftseal.offline.progress import working
from driftseal.offline.sources import read_source, write_file
from driftseal.policy.file import read_policy
from driftseal.report.overview import overview

_EXIT_CODES = {"NO_FINDING": 0, "FINDING": 1, "UNKNOWN": 3}

_html_option = click.option("--html", type=FILE, help="Also write one self-contained page.")
_policy_option = click.option(
    "--policy", "policy_file", type=FILE, help="A policy file. Without one, a policy is suggested."
)


@click.command()
@click.argument("reference", type=DATA)
@click.argument("live", type=DATA)
@_policy_option
@suggesting_options
@extractor_option
@_html_option
@json_option
def check(
    reference: Path,
    live: Path,
    policy_file: Path | None,
    extractor: str | None,
    html: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Compare LIVE with REFERENCE. Needs no broker, keys or policy.

    Exits 0 when clean, 1 on drift, 2 on a bad call or file, and 3 without a verdict.
    """
    expect_short_run()
    reference_rows = read_source(reference, extractor)
    live_rows = read_source(live, extractor, like=reference_rows)
    with working("Fitting the baseline"):
        baseline = offline.fit(reference_rows, policy_file, **options)
    require_some_column(live_rows, baseline.policy)
    with working("Checking"):
        report = baseline.check(live_rows)

    facts = {
        "Reference": f"{reference.name}, {counted(reference_rows.count, 'row')}",
        "Live": f"{live.name}, {counted(live_rows.count, 'row')}",
    }
    notes = [*unshared_columns(live_rows, reference_rows, baseline.policy), *footnotes(baseline)]
    if html:
        page = report.to_html(facts, notes).encode(errors="replace")
        write_file(html, page, inputs=(reference, live, policy_file))
        notes.append(f"Wrote {html}.")
    if as_json:
        click.echo(report.to_json().encode())
    else:
        show_check(overview(report.typed_results), facts, notes)
    raise click.exceptions.Exit(_EXIT_CODES[report.finding_status])


@click.command()
@click.argument("file", type=DATA)
@_policy_option
@click.option(
    "--reference",
    type=DATA,
    help="The baseline. [default: the policy's, else FILE's first windows]",
)
@click.option(
    "--reference-windows", type=click.IntRange(1), help="How many of those. [default: a third]"
)
@click.option(
    "--rows-per-window",
    type=click.IntRange(1),
    help="For a FILE in order of time, but without times.",
)
@suggesting_options
@_html_option
@json_option
def backtest(
    file: Path,
    policy_file: Path | None,
    reference: Path | None,
    html: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Show the alerts and drift that a policy would have reported over the history in FILE."""
    expect_short_run()
    policy = None
    baseline: Path | list[Path] | None = reference
    if policy_file:
        policy, named_files = read_policy(policy_file)
        # No window is judged against a baseline that holds it.
        names_the_history = file.resolve() in map(Path.resolve, named_files)
        if named_files and not (reference or options["reference_windows"] or names_the_history):
            baseline = named_files
    past = offline.backtest(file, policy, reference=baseline, **options)

    notes = list(past.footnotes)
    if html:
        page = past.to_html().encode(errors="replace")
        write_file(html, page, inputs=(file, reference, policy_file))
        notes.append(f"Wrote {html}.")
    if as_json:
        click.echo(past.to_json())
    else:
        show_backtest(past.history, past.facts, notes)
