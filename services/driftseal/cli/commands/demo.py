import click

from driftseal.cli.output import json_option, print_json, say


@click.command("demo")
@click.option("--exit", "then_exit", is_flag=True, help="End once the cases are shown.")
@json_option
def command(then_exit: bool, as_json: bool) -> None:
    """Send simulated traffic through the real services, show the cases, and print a link to the queue."""
    import logging

    from driftseal.cli.case_table import print_cases
    from driftseal.contracts.settings import Settings
    from driftseal.demo import find_a_port, run_demo, sign_in_link
    from driftseal.runtime.logs import start_logging
    from driftseal.runtime.services.findings import web
    from driftseal.runtime.supervisor import Supervisor
    from driftseal.runtime.wiring import PIPELINE, builders, set_up

    start_logging(logging.WARNING)
    settings = Settings.load()
    set_up(settings)
    if not then_exit:
        find_a_port()
    with Supervisor(
        settings, [build for build in builders(*PIPELINE) if not (then_exit and build is web)]
    ) as supervisor:
        outcome = run_demo(settings, supervisor, lambda text: say(text, err=as_json))
        if not then_exit:
            outcome["link"] = sign_in_link(settings)
        if as_json:
            print_json(outcome)
        else:
            say(
                f"Sent {outcome['sent']:,}, stored {outcome['stored']:,} and lost {outcome['lost']:,} responses."
            )
            say("")
            print_cases(outcome["cases"])
        if not then_exit:
            say("", err=True)
            say(f"The services keep running on {settings.home}. Stop them with Ctrl-C.", err=True)
            say(f"Open the queue: {outcome['link']}", err=as_json)
            supervisor.wait_for_signal()
