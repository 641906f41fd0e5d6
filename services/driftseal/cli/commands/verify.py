from pathlib import Path

import click

from driftseal.cli.auditing import audit_options, conclude, scopes


@click.command("verify")
@audit_options
def command(
    bundle: Path | None, monitor: str | None, trust: Path | None, store_only: bool, as_json: bool
) -> None:
    """Check every signature, hash and chain.

    It covers the store and the database, or else one exported BUNDLE. It exits 1 if anything is wrong.
    """
    from driftseal.audit import AuditReport, verify_checkpoints, verify_monitor

    report, archive = AuditReport(), None
    for archive, scope in scopes(report, bundle, monitor, trust, store_only):
        verify_monitor(archive, scope, report)
    if archive and not monitor:
        verify_checkpoints(archive, report)
    conclude(report, "Verified", as_json)
