import click

from driftseal.cli.output import json_option, print_json, say


@click.command("demo")
@click.option("--exit", "then_exit", is_flag=True, help="End once the cases are shown.")
@json_option
def command(then_exit: bool, as_json: bool) -> None:
    """Send simulated traffic through the real services, and show the cases."""
    import logging

    from driftseal.cli.case_table import print_cases
    from driftseal.cli.demo import run_demo
    from driftseal.cli.logs import start_logging
    from driftseal.cli.supervisor import Supervisor
    from driftseal.cli.wiring import PIPELINE, builders, set_up
    from driftseal.contracts.settings import Settings

    start_logging(logging.WARNING)
    settings = Settings.load()
    set_up(settings)
    with Supervisor(settings, builders(*PIPELINE)) as supervisor:
        outcome = run_demo(settings, supervisor, lambda text: say(text, err=as_json))
        if as_json:
            print_json(outcome)
        else:
            say(f"Sent {outcome['sent']:,}, stored {outcome['stored']:,} and lost {outcome['lost']:,} responses.")
            say("")
            print_cases(outcome["cases"])
        if not then_exit:
            say("", err=True)
            say(f"The services keep running on {settings.home}. Stop them with Ctrl-C.", err=True)
            supervisor.wait_for_signal()
