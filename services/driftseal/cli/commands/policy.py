import os
from pathlib import Path

import click

from driftseal.cli.output import json_option, print_json, say
from driftseal.contracts.errors import BadInput

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.group("policy")
def command() -> None:
    """Suggest, publish and show a monitor's policy."""


@command.command()
@click.argument("reference", type=_FILE)
@click.option("--monitor", required=True, help="One model on one route, such as fraud/checkout.")
@click.option("--output", metavar="COLUMN", help="The model's label.")
@click.option("--score", metavar="COLUMN", help="The model's score.")
@click.option("--time", metavar="COLUMN", help="The event time.")
@click.option("--logprobs", metavar="COLUMN", help="Top-k log probabilities.")
@click.option("--embedding", metavar="COLUMN", help="A vector.")
@click.option("--probabilities", metavar="COLUMN", help="Class probabilities.")
@click.option("--segment", "segments", metavar="COLUMN", multiple=True, help="Also check each of its values alone.")
@click.option("--exclude", metavar="COLUMN", multiple=True, help="Leave it out.")
@click.option("--window", metavar="LENGTH", help="Such as 5m, 1h or 1d. [default: 1h]")
@click.option("--clock", type=click.Choice(["wall", "event"]), default="wall", help="event is for history.")
@click.option("--alpha", type=float, help="The share of ordinary windows that may alarm. [default: 0.01]")
@click.option("--to", "target", type=_FILE, default="policy.toml", show_default=True, help="The file to write.")
@click.option("--force", is_flag=True, help="Replace that file.")
@json_option
def init(
    reference: Path,
    monitor: str,
    segments: tuple[str, ...],
    exclude: tuple[str, ...],
    window: str | None,
    clock: str,
    alpha: float | None,
    target: Path,
    force: bool,
    as_json: bool,
    **columns: str | None,
) -> None:
    """Suggest a policy from REFERENCE, as a TOML file to read and edit."""
    from driftseal.contracts.policy.file import render_policy
    from driftseal.workbench.reference import read_reference
    from driftseal.workbench.suggest import Wishes, suggest

    if target.exists() and not force:
        raise BadInput(f"{target} exists: name another file with --to, or replace it with --force")
    suggestion = suggest(read_reference(reference), Wishes(monitor, window, clock, segments, exclude, alpha, columns))
    text = render_policy(
        suggestion.policy, os.path.relpath(reference.resolve(), target.resolve().parent), suggestion.reasons
    )
    try:
        target.write_text(text, encoding="utf-8")
    except OSError as error:
        raise BadInput(f"cannot write {target}: {error.strerror}") from None
    if as_json:
        policy = suggestion.policy.model_dump(mode="json", exclude_none=True)
        print_json({"file": str(target), "policy": policy, "left_out": suggestion.left_out})
        return
    for name, why in suggestion.left_out.items():
        say(f"Left out {name}: {why}")
    say(f"Wrote {target}. Read it, then run: driftseal policy publish {target}")


@command.command()
@click.argument("file", type=_FILE, default="policy.toml")
@click.option("--reference", type=_FILE, help="Make the baseline from this file, not the one that FILE names.")
@json_option
def publish(file: Path, reference: Path | None, as_json: bool) -> None:
    """Sign FILE and its baseline, and put them into effect."""
    from driftseal.cli.wiring import signing_as
    from driftseal.contracts.policy.file import read_policy
    from driftseal.contracts.settings import Settings
    from driftseal.workbench import fit
    from driftseal.workbench.publish import publish as publish_suite

    policy, named = read_policy(file)
    monitor, _ = policy.require_publishable()
    if not (source := reference or named):
        raise BadInput(f"{file} names no reference file: give one with --reference")
    log, archive, signer = signing_as("policy", Settings.load())
    suite = fit(source, policy).suite
    signed, rows = publish_suite(suite, archive, signer, log), suite.reference.num_rows
    if as_json:
        digests = {"digest": signed.digest, "baseline": signed.document.baseline}
        print_json({"monitor": monitor, "version": policy.version, "reference_rows": rows, **digests})
    else:
        say(f"Published version {policy.version} of {monitor} ({signed.digest[:12]}), with {rows:,} reference rows.")


@command.command()
@click.argument("monitor")
@json_option
def show(monitor: str, as_json: bool) -> None:
    """Verify and print MONITOR's newest policy."""
    from driftseal.contracts.policy.file import render_policy
    from driftseal.contracts.settings import Settings
    from driftseal.evidence import Archive

    signed = Archive.open(Settings.load()).newest_policy(monitor)
    published = signed.document
    if as_json:
        print_json({"digest": signed.digest} | published.model_dump(mode="json", exclude_none=True))
        return
    say(f"# Signed {published.issued_at:%Y-%m-%d %H:%M:%S} UTC as {signed.digest}")
    say(f"# Baseline {published.baseline}")
    click.echo(render_policy(published.policy))
