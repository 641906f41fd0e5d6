"""`policy`: suggest, publish and show a monitor's policy."""

import shlex
from pathlib import Path
from typing import Any

import click

from driftseal.cli.options import (
    DATA,
    FILE,
    extractor_option,
    json_option,
    require_new,
    suggesting_options,
    target_options,
)
from driftseal.cli.output import print_json, say
from driftseal.contracts.settings import Settings
from driftseal.detectors.loops import expect_short_run
from driftseal.monitors.drafting import PolicyDraft, draft_from_files, draft_from_windows
from driftseal.monitors.publish import publish_file, published_policy
from driftseal.policy.file import render_policy
from driftseal.suggest import Options


@click.group()
def policy() -> None:
    """Suggest, publish and show a monitor's policy."""


@policy.command()
@click.argument("reference", type=DATA, nargs=-1)
@click.option("--monitor", required=True, help="One model on one route, such as fraud/checkout.")
@suggesting_options
@click.option(
    "--clock", type=click.Choice(["wall", "event"]), help="event is for history. [default: wall]"
)
@extractor_option
@click.option(
    "--from-windows",
    is_flag=True,
    help="Renew the published policy from the monitor's stored windows.",
)
@click.option(
    "--since", metavar="TIME", help="The first of them. [default: where the latest drift began]"
)
@click.option("--until", metavar="TIME", help="Where the last of them ends.")
@target_options("policy.toml")
@json_option
def init(
    reference: tuple[Path, ...],
    monitor: str,
    from_windows: bool,
    since: str | None,
    until: str | None,
    alpha: float | None,
    cycle: str | None,
    target: Path,
    force: bool,
    as_json: bool,
    **for_files: Any,
) -> None:
    """Suggest a policy from REFERENCE, as a TOML file to read and edit.

    Several files are taken as ordinary windows.
    """
    if from_windows and (reference or any(for_files.values())):
        raise click.UsageError(
            "--from-windows keeps the published columns and windows: give no file or column"
        )
    if not from_windows and (not reference or since or until):
        raise click.UsageError(
            "give a REFERENCE file, or --from-windows with its --since and --until"
        )
    require_new(target, force)

    expect_short_run()
    if from_windows:
        draft = draft_from_windows(Settings.load(), target, monitor, since, until, alpha, cycle)
    else:
        extractor = for_files.pop("extractor")
        options = _as_options(monitor, alpha, cycle, **for_files)
        draft = draft_from_files(target, reference, options, extractor)
    _print_draft(draft, target, as_json)


def _as_options(
    monitor: str,
    alpha: float | None,
    cycle: str | None,
    window: str | None,
    clock: str | None,
    zone: str | None,
    segments: tuple[str, ...],
    exclude: tuple[str, ...],
    **columns: str | None,
) -> Options:
    return Options(
        monitor=monitor,
        window=window,
        clock=clock or "wall",
        segments=segments,
        exclude=exclude,
        alpha=alpha,
        columns=columns,
        cycle=cycle,
        zone=zone,
    )


def _print_draft(draft: PolicyDraft, target: Path, as_json: bool) -> None:
    if as_json:
        outcome = {
            "file": str(target),
            "policy": draft.suggestion.policy.model_dump(mode="json", exclude_none=True),
            "left_out": draft.suggestion.left_out,
            "notes": draft.notes,
        }
        print_json(outcome)
        return
    for note in draft.notes:
        say(note)
    say(f"Wrote {target}. Read it, then run: driftseal policy publish {shlex.quote(str(target))}")


@policy.command()
@click.argument("file", type=FILE, default="policy.toml")
@click.option(
    "--reference", type=DATA, help="Make the baseline from this file, not the one that FILE names."
)
@json_option
def publish(file: Path, reference: Path | None, as_json: bool) -> None:
    """Sign FILE and its baseline, and put them into effect."""
    expect_short_run()
    signed, rows = publish_file(Settings.load(), file, reference)
    published = signed.document.policy
    if as_json:
        outcome = {
            "monitor": published.monitor,
            "version": published.version,
            "reference_rows": rows,
            "digest": signed.digest,
            "baseline": signed.document.baseline,
        }
        print_json(outcome)
        return
    say(
        f"Published version {published.version} of {published.monitor} ({signed.digest[:12]}), "
        f"with {rows:,} reference rows."
    )


@policy.command()
@click.argument("monitor")
@json_option
def show(monitor: str, as_json: bool) -> None:
    """Verify and print MONITOR's newest policy."""
    signed = published_policy(Settings.load(), monitor)
    published = signed.document
    if as_json:
        print_json({"digest": signed.digest} | published.model_dump(mode="json", exclude_none=True))
        return
    say(f"# Signed {published.issued_at:%Y-%m-%d %H:%M:%S} UTC as {signed.digest}")
    say(f"# Baseline {published.baseline}")
    click.echo(render_policy(published.policy))
