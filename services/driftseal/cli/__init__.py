"""The `driftseal` command. Each module in `commands/` is one command, and imports its heavy parts only when run."""

import pkgutil
from importlib import import_module
from typing import Any

import click

from driftseal.cli import commands
from driftseal.contracts.errors import DriftsealError
from driftseal.contracts.spelling import printable
from driftseal.runtime import process


class _Failure(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        process.tune()
        return super().__call__(*arguments, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        known = cmd_name in self.list_commands(ctx)
        return import_module(f"{commands.__name__}.{cmd_name}").command if known else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except DriftsealError as error:
            raise _Failure(printable(str(error))) from error


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
@click.version_option(package_name="driftseal")
def main() -> None:
    """Drift monitoring that is quiet, sharp and provable.

    Settings come from DRIFTSEAL_* variables. Without any, everything lives in ~/.driftseal.
    """
