import shlex
from pathlib import Path
from typing import Any

import click

from driftseal.cli.options import DATA, FILE, extractor_option, suggesting_options
from driftseal.cli.output import json_option, print_json, say
from driftseal.contracts.errors import BadInput


@click.group("policy")
def command() -> None:
    """Suggest, publish and show a monitor's policy."""


@command.command()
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
@click.option(
    "--to", "target", type=FILE, default="policy.toml", show_default=True, help="The file to write."
)
@click.option("--force", is_flag=True, help="Replace that file.")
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
    **shaping: Any,
) -> None:
    """Suggest a policy from REFERENCE, as a TOML file to read and edit. Several files are ordinary windows."""
    if from_windows and (reference or any(shaping.values())):
        raise click.UsageError(
            "--from-windows keeps the published columns and windows: give no file or column"
        )
    if not from_windows and (not reference or since or until):
        raise click.UsageError(
            "give a REFERENCE file, or --from-windows with its --since and --until"
        )
    if target.exists() and not force:
        raise BadInput(f"{target} exists: name another file with --to, or replace it with --force")

    from driftseal.detectors.loops import expect_short_run
    from driftseal.monitors import drafting

    expect_short_run()
    if from_windows:
        draft = drafting.from_windows(target, monitor, since, until, alpha, cycle)
    else:
        draft = drafting.from_files(target, monitor, reference, alpha=alpha, cycle=cycle, **shaping)
    draft.write(target)
    if as_json:
        policy, left_out = (
            draft.suggestion.policy.model_dump(mode="json", exclude_none=True),
            draft.suggestion.left_out,
        )
        print_json(
            {"file": str(target), "policy": policy, "left_out": left_out, "notes": draft.notes}
        )
        return
    for note in draft.notes:
        say(note)
    say(f"Wrote {target}. Read it, then run: driftseal policy publish {shlex.quote(str(target))}")


@command.command()
@click.argument("file", type=FILE, default="policy.toml")
@click.option(
    "--reference", type=DATA, help="Make the baseline from this file, not the one that FILE names."
)
@json_option
def publish(file: Path, reference: Path | None, as_json: bool) -> None:
    """Sign FILE and its baseline, and put them into effect."""
    from driftseal.contracts.settings import Settings
    from driftseal.detectors.loops import expect_short_run
    from driftseal.monitors.publish import publish as publish_suite
    from driftseal.offline import fit
    from driftseal.offline.progress import working
    from driftseal.policy.file import read_policy
    from driftseal.runtime.wiring import signing_as

    expect_short_run()
    policy, named = read_policy(file)
    monitor, _ = policy.require_publishable()
    if not (source := reference or named):
        raise BadInput(f"{file} names no reference file: give one with --reference")
    log, archive, signer = signing_as("policy", Settings.load())
    with working("Fitting the baseline"):
        suite = fit(source, policy).suite
    signed, rows = publish_suite(suite, archive, signer, log), suite.reference.num_rows
    if as_json:
        digests = {"digest": signed.digest, "baseline": signed.document.baseline}
        print_json(
            {"monitor": monitor, "version": policy.version, "reference_rows": rows, **digests}
        )
    else:
        say(
            f"Published version {policy.version} of {monitor} ({signed.digest[:12]}), with {rows:,} reference rows."
        )


@command.command()
@click.argument("monitor")
@json_option
def show(monitor: str, as_json: bool) -> None:
    """Verify and print MONITOR's newest policy."""
    from driftseal.contracts.settings import Settings
    from driftseal.infra.evidence import Archive
    from driftseal.policy.file import render_policy

    signed = Archive.open(Settings.load()).newest_policy(monitor)
    published = signed.document
    if as_json:
        print_json({"digest": signed.digest} | published.model_dump(mode="json", exclude_none=True))
        return
    say(f"# Signed {published.issued_at:%Y-%m-%d %H:%M:%S} UTC as {signed.digest}")
    say(f"# Baseline {published.baseline}")
    click.echo(render_policy(published.policy))
