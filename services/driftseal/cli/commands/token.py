from datetime import timedelta
from typing import TYPE_CHECKING

import click

from driftseal.cli.output import json_option, print_json, print_table, say

if TYPE_CHECKING:
    from driftseal.findings.access import Role
    from driftseal.findings.storage import Database


@click.group("token")
def command() -> None:
    """Make, list and revoke the tokens that open the web app, the API and the gateway."""


@command.command()
@click.argument("name")
@click.option(
    "--role", type=click.Choice(["sender", "viewer", "investigator", "admin"]), default="viewer", show_default=True
)
@click.option("--monitor", "monitors", multiple=True, help="A name, or a pattern such as 'fraud/*'. [default: all]")
@click.option("--expires", metavar="DURATION", help="Such as 12h or 90d. [default: never]")
@json_option
def create(name: str, role: "Role", monitors: tuple[str, ...], expires: str | None, as_json: bool) -> None:
    """Make a token for the person or program NAME. It is shown only now."""
    from driftseal.findings.access import Principal, tokens
    from driftseal.findings.scope import Scope

    holder, life = Principal(name, role, Scope(monitors or ("*",))), None if expires is None else _life(expires)
    with _database().writing() as connection:
        secret = tokens.issue(connection, holder, life)
        made = tokens.authenticate(connection, secret)
    if as_json:
        print_json(
            {
                "id": made.token_id,
                "token": secret,
                "name": name,
                "role": role,
                "monitors": made.scope.patterns,
                "expires_at": made.expires_at,
            }
        )
        return
    say(f"Token {made.token_id}: {name}, {role} of {', '.join(made.scope.patterns)}. It is not shown again.", err=True)
    say(secret)


@command.command()
@click.argument("name")
@click.option(
    "--role", type=click.Choice(["viewer", "investigator", "admin"]), default="investigator", show_default=True
)
@click.option("--monitor", "monitors", multiple=True, help="A name, or a pattern such as 'fraud/*'. [default: all]")
def link(name: str, role: "Role", monitors: tuple[str, ...]) -> None:
    """Print a link that signs NAME in to the web app, for 12 hours."""
    from driftseal.findings.access import Principal, tokens
    from driftseal.findings.scope import Scope
    from driftseal.findings.settings import FindingsSettings

    with _database().writing() as connection:
        say(
            tokens.link(
                connection, Principal(name, role, Scope(monitors or ("*",))), FindingsSettings.load().public_url
            )
        )


@command.command("list")
@json_option
def list_tokens(as_json: bool) -> None:
    """List the tokens and browser sessions that are in force."""
    from driftseal.findings.access import tokens

    with _database().reading() as connection:
        rows = tokens.in_force(connection)
    if as_json:
        print_json(rows)
        return
    print_table(
        ["id", "name", "role", "monitors", "kind", "created", "expires"],
        (
            [
                r["id"],
                r["name"],
                r["role"],
                ", ".join(r["monitors"]),
                "session" if r["session"] else "token",
                r["created_at"],
                r["expires_at"] or "never",
            ]
            for r in rows
        ),
    )


@command.command()
@click.argument("which", metavar="ID|NAME")
def revoke(which: str) -> None:
    """End one token and its sessions, or all that bear a name."""
    from driftseal.findings.access import tokens

    with _database().writing() as connection:
        ended = tokens.revoke(connection, int(which) if which.isdecimal() and len(which) < 10 else which)
    say(f"Tokens and sessions ended: {ended}")


def _life(text: str) -> timedelta:
    from driftseal.contracts.time import parse_duration

    try:
        life = timedelta(microseconds=parse_duration(text))
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--expires") from None
    if not timedelta(0) < life <= timedelta(days=3_650):
        raise click.BadParameter("it must be from 1s to 3650d", param_hint="--expires")
    return life


def _database() -> "Database":
    from driftseal.contracts.settings import Settings
    from driftseal.findings.storage import Database

    return Database.open(Settings.load())
