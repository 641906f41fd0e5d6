from pathlib import Path

import click

from driftseal.cli.output import json_option, print_json, say
from driftseal.contracts.errors import BadInput


@click.command("bundle")
@click.argument("case_id", metavar="CASE", type=click.IntRange(1, 2**63 - 1))
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@json_option
def command(case_id: int, file: Path, as_json: bool) -> None:
    """Export a case's evidence as a zip file.

    `verify` and `replay` take the FILE on any machine that has the public keys. It holds the rows of the case's
    windows and of their baselines.
    """
    from driftseal.audit import AuditReport, export_bundle
    from driftseal.audit.database_crosscheck import places_of, witness
    from driftseal.contracts.settings import Settings
    from driftseal.findings.triage.queue import get_case
    from driftseal.infra.database import Database
    from driftseal.infra.evidence import Archive, load_signer

    settings = Settings.load()
    archive = Archive.open(settings)
    with Database.open(settings).reading() as connection:
        case = get_case(connection, case_id)
        places = places_of(connection, case.monitor, case.since, case.until)
        scope = witness(connection, case.monitor, archive.trust, AuditReport())
    if not places:
        raise BadInput(f"case {case_id} rests on no window, so there is nothing to export")
    about = {"case": case_id, "monitor": case.monitor, "segment": case.segment, "check": case.check}
    index = export_bundle(
        archive, about, places, scope, file, load_signer(settings, archive.trust, "policy")
    )
    if as_json:
        print_json(index.model_dump() | {"file": str(file)})
    else:
        say(f"Wrote {file}: manifests {index.first} to {index.last} of {index.monitor}.")
