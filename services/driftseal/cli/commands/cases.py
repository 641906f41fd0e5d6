import click

from driftseal.cli.output import json_option, print_json


@click.command("cases")
@click.option("--monitor", help="Only this monitor's.")
@click.option("--all", "include_recovered", is_flag=True, help="Recovered cases too.")
@json_option
def command(monitor: str | None, include_recovered: bool, as_json: bool) -> None:
    """List what is drifting or unmeasured."""
    from driftseal.cli.case_table import print_cases
    from driftseal.contracts.settings import Settings
    from driftseal.findings.storage import Database, queries

    with Database.open(Settings.load()).reading() as connection:
        cases = queries.list_cases(connection, monitor, include_recovered=include_recovered)
    (print_json if as_json else print_cases)(cases)
