"""The `driftseal` command. It parses and prints, and imports only the command that runs."""

import traceback
from pkgutil import resolve_name
from typing import Any, NamedTuple

import click

from driftseal.contracts.errors import DriftsealError
from driftseal.runtime import process


class _Entry(NamedTuple):
    location: str  # module:name, within this package
    summary: str  # for `driftseal --help`
    exit_code_on_crash: int | None = None  # where Python's own, 1, would be taken for an answer


_COMMANDS = {
    "accept": _Entry("monitors:accept", "Sign a baseline made from a monitor's stored windows."),
    "apply": _Entry("monitors:apply", "Publish the monitor files that have changed."),
    "backtest": _Entry("offline:backtest", "Show the cases that a history would have opened."),
    "bundle": _Entry("auditing:bundle", "Export a case's evidence as a zip file."),
    "cases": _Entry("cases:cases", "List what is drifting or unmeasured."),
    "check": _Entry("offline:check", "Compare a file with a reference.", exit_code_on_crash=3),
    "demo": _Entry("demo:demo", "Send simulated traffic through the real services."),
    "extract": _Entry("extract:extract", "Make a reference from recorded LLM responses."),
    "init": _Entry("services:init", "Make the keys, topics and tables."),
    "keys": _Entry("keys:keys", "List, rotate and revoke signing keys."),
    "pause": _Entry("monitors:pause", "Stop a monitor for a while."),
    "policy": _Entry("policy:policy", "Suggest, publish and show a monitor's policy."),
    "prune": _Entry("auditing:prune", "Delete old windows' rows, under a signed record."),
    "replay": _Entry("auditing:replay", "Compute every stored result again, and compare."),
    "resume": _Entry("monitors:resume", "Start a paused or retired monitor again."),
    "retention": _Entry("retention:retention", "Show what retention would delete."),
    "retire": _Entry("monitors:retire", "End a monitor, and keep its evidence."),
    "routes": _Entry("routes:routes", "See where cases go, and whether they arrive."),
    "send": _Entry("send:send", "Send a file's rows to a monitor."),
    "serve": _Entry("services:serve", "Run one service."),
    "status": _Entry("status:status", "Account for the traffic, and say what is set up wrongly."),
    "token": _Entry("tokens:token", "Make, list and revoke access tokens."),
    "up": _Entry("services:up", "Run all services in one process."),
    "verify": _Entry("auditing:verify", "Check every signature, hash and chain."),
}


class _Refusal(click.ClickException):
    exit_code = 2


class _LazyGroup(click.Group):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        process.tune()  # before a command's module loads NumPy
        return super().__call__(*arguments, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, entry.summary) for name, entry in _COMMANDS.items()])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        ctx.invoked_subcommand = cmd_name  # Click sets it only after the import, which can fail
        command: click.Command = resolve_name(f"{__name__}.{_COMMANDS[cmd_name].location}")
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except DriftsealError as error:
            # It loads pydantic, which would triple the time of `--help`.
            from driftseal.contracts.spelling import printable  # noqa: PLC0415

            raise _Refusal(printable(str(error))) from error
        except (click.ClickException, click.exceptions.Exit):
            raise
        except (Exception, KeyboardInterrupt):
            entry = _COMMANDS.get(ctx.invoked_subcommand or "")
            if entry is None or entry.exit_code_on_crash is None:
                raise
            traceback.print_exc()
            ctx.exit(entry.exit_code_on_crash)


@click.group(
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
@click.version_option(package_name="driftseal")
def main() -> None:
    """Drift monitoring that is quiet, sharp and provable.

    Settings come from DRIFTSEAL_* variables. Without any, everything lives in ~/.driftseal.
    """
