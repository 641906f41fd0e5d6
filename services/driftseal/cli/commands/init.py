import click

from driftseal.cli.output import json_option, print_json, say


@click.command("init")
@click.option(
    "--partitions", type=click.IntRange(1, 10_000), help="For good. [default: 12 on Kafka, else 1]"
)
@json_option
def command(partitions: int | None, as_json: bool) -> None:
    """Make the keys, topics and tables. It is safe to run again."""
    from driftseal.contracts.settings import Settings
    from driftseal.runtime.wiring import set_up

    made = set_up(Settings.load(), partitions)
    if as_json:
        print_json(made)
        return
    say(f"Keys: {'made' if made['made_keys'] else 'kept'}; the trust file is {made['trust']}")
    say(f"Topics and tables: ready. Partitions: {made['partitions']}")
    for warning in made["warnings"]:
        say(f"Warning: {warning}.")
