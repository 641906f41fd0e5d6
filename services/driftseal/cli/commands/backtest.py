from pathlib import Path
from typing import Any

import click

from driftseal.cli.options import DATA, html_option, policy_option, suggesting_options
from driftseal.cli.output import json_option


@click.command("backtest")
@click.argument("file", type=DATA)
@policy_option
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
@html_option
@json_option
def command(
    file: Path,
    policy: Path | None,
    reference: Path | None,
    html: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Show the cases that a policy would have opened over the history in FILE."""
    from driftseal.cli.views import show_backtest
    from driftseal.detectors.loops import expect_short_run
    from driftseal.offline import backtest
    from driftseal.offline.sources import write_file
    from driftseal.policy.file import read_policy

    expect_short_run()
    chosen, named = read_policy(policy) if policy else (None, [])
    # No window is judged against a baseline that holds it.
    if options["reference_windows"] or file.resolve() in map(Path.resolve, named):
        named = []
    past = backtest(file, chosen, reference=reference or named or None, **options)
    if html:
        write_file(html, past.to_html().encode(errors="replace"), (file, reference, policy))
    if as_json:
        click.echo(past.to_json())
    else:
        show_backtest(
            past.history, past.facts, [*past.footnotes, *([f"Wrote {html}."] if html else [])]
        )
