"""`demo`: simulated traffic through the real services."""

import logging
from functools import partial

import click

from driftseal.cli.cases import print_cases
from driftseal.cli.options import json_option
from driftseal.cli.output import print_json, say
from driftseal.contracts.settings import Settings
from driftseal.demo import DemoOutcome, demo_services, run_scenarios
from driftseal.infra.access import Principal
from driftseal.runtime.logs import start_logging
from driftseal.runtime.tokens import sign_in_link


@click.command()
@click.option("--exit", "then_exit", is_flag=True, help="End once the cases are shown.")
@json_option
def demo(then_exit: bool, as_json: bool) -> None:
    """Send simulated traffic through the real services, and show the cases.

    It then prints a link to the queue, and keeps running.
    """
    start_logging(logging.WARNING)
    settings = Settings.load()
    with demo_services(settings, with_web_app=not then_exit) as supervisor:
        outcome = run_scenarios(settings, supervisor, narrate=partial(say, err=as_json))
        link = None if then_exit else sign_in_link(settings, Principal("demo", "admin"))
        if as_json:
            _print_as_json(outcome, settings, link)
        else:
            _print_outcome(outcome)
        if then_exit:
            return
        supervisor.stop_on_signal()
        say("", err=True)
        say(f"The services keep running on {settings.home}. Stop them with Ctrl-C.", err=True)
        say(f"Open the queue: {link}", err=as_json)
        supervisor.wait()


def _print_outcome(outcome: DemoOutcome) -> None:
    say(f"Sent {outcome.sent:,}, stored {outcome.stored:,} and lost {outcome.lost:,} responses.")
    say("")
    print_cases(outcome.cases)


def _print_as_json(outcome: DemoOutcome, settings: Settings, link: str | None) -> None:
    fields = dict(vars(outcome))
    fields["cases"] = [case.model_dump() for case in outcome.cases]
    fields["home"] = str(settings.home)
    if link:
        fields["link"] = link
    print_json(fields)
