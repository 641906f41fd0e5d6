from pathlib import Path

import click

from driftseal.cli.auditing import audit_options, conclude, scopes


@click.command("replay")
@audit_options
def command(
    bundle: Path | None, monitor: str | None, trust: Path | None, store_only: bool, as_json: bool
) -> None:
    """Compute every stored result again, and compare.

    It covers the store, or else one exported BUNDLE. It exits 1 if a result differs or cannot be computed,
    and 3 if the rest agree but some were made by a method that this release no longer has.
    """
    from driftseal.audit import AuditReport
    from driftseal.audit.replay import replay_monitor
    from driftseal.detectors.loops import expect_short_run

    if bundle:  # a few windows, and often a new install; a store has many, and an evaluator has compiled for it
        expect_short_run()
    report = AuditReport()
    for archive, scope in scopes(report, bundle, monitor, trust, store_only):
        replay_monitor(archive, scope, report)
    conclude(report, "Replayed", as_json)
