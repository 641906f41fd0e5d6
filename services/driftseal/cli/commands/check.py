import traceback
from pathlib import Path
from typing import Any

import click

from driftseal.cli.options import (
    DATA,
    extractor_option,
    html_option,
    policy_option,
    suggesting_options,
)
from driftseal.cli.output import json_option
from driftseal.contracts.errors import DriftsealError

_EXIT_CODES = {"NO_FINDING": 0, "FINDING": 1, "UNKNOWN": 3}


@click.command("check")
@click.argument("reference", type=DATA)
@click.argument("live", type=DATA)
@policy_option
@suggesting_options
@extractor_option
@html_option
@json_option
def command(**options: Any) -> None:
    """Compare LIVE with REFERENCE. Needs no broker, keys or policy.

    Exits 0 when clean, 1 on drift, 2 on a bad call or file, and 3 without a verdict.
    """
    try:
        status = _check(**options)
    except DriftsealError:
        raise
    except (Exception, KeyboardInterrupt):  # Python and Click would exit 1, which here means drift
        traceback.print_exc()
        status = "UNKNOWN"
    raise click.exceptions.Exit(_EXIT_CODES[status])


def _check(
    reference: Path,
    live: Path,
    policy: Path | None,
    extractor: str | None,
    html: Path | None,
    as_json: bool,
    **shaping: Any,
) -> str:
    from driftseal.contracts.spelling import counted
    from driftseal.detectors.loops import expect_short_run
    from driftseal.offline import fit
    from driftseal.offline.column_notes import footnotes, require_some_column, unshared_columns
    from driftseal.offline.progress import working
    from driftseal.offline.sources import read_source, write_file
    from driftseal.report.overview import overview

    expect_short_run()
    before = read_source(reference, extractor)
    after = read_source(live, extractor, like=before)
    with working("Fitting the baseline"):
        baseline = fit(before, policy, **shaping)
    require_some_column(after, baseline.policy)
    notes = [*unshared_columns(after, before, baseline.policy), *footnotes(baseline)]
    with working("Checking"):
        report = baseline.check(after)
    facts = {
        "Reference": f"{reference.name}, {counted(before.count, 'row')}",
        "Live": f"{live.name}, {counted(after.count, 'row')}",
    }
    if html:
        write_file(
            html, report.to_html(facts, notes).encode(errors="replace"), (reference, live, policy)
        )
    if as_json:
        click.echo(report.to_json().encode())
    else:
        from driftseal.cli.views import show_check

        show_check(
            overview(report.typed_results), facts, [*notes, *([f"Wrote {html}."] if html else [])]
        )
    return report.finding_status
