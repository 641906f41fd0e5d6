import click

from driftseal.cli.output import json_option, print_json


@click.command("cases")
@click.option(
    "--monitor", default="", help="Only this monitor's, or those of a pattern such as 'fraud/*'."
)
@click.option("--all", "closed_too", is_flag=True, help="Recovered and resolved cases too.")
@click.option("--ocsf", "as_ocsf", is_flag=True, help="Print one OCSF Detection Finding a line.")
@json_option
def command(monitor: str, closed_too: bool, as_ocsf: bool, as_json: bool) -> None:
    """List what is drifting or unmeasured, the most severe first."""
    from driftseal.cases.events import Change
    from driftseal.cli.case_table import print_cases
    from driftseal.contracts.settings import Settings
    from driftseal.findings.routing import ocsf
    from driftseal.findings.settings import FindingsSettings
    from driftseal.findings.triage import history, queue
    from driftseal.infra.access.scope import Scope
    from driftseal.infra.database import Database

    with Database.open(Settings.load()).reading() as connection:
        cases = queue.list_cases(
            connection, queue.CaseFilter() if closed_too else queue.OPEN, Scope((monitor or "*",))
        )
        if not as_ocsf:
            (print_json if as_json else print_cases)([case.model_dump() for case in cases])
            return
        site_url = FindingsSettings.load().public_url
        for case in cases:
            [last] = history.lines(connection, case.id, limit=1)
            click.echo(ocsf.to_line(ocsf.render(Change(**dict(last), case=case), site_url)))
