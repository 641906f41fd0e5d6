from datetime import timedelta
from typing import TYPE_CHECKING

import click

from driftseal.cli.output import json_option, print_json, print_table, say

if TYPE_CHECKING:
    from driftseal.infra.access import Role
    from driftseal.infra.database import Database


@click.group("token")
def command() -> None:
    """Make, list and revoke the tokens that open the web app, the API and the gateway."""


@command.command()
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(["sender", "viewer", "investigator", "admin"]),
    default="viewer",
    show_default=True,
)
@click.option(
    "--monitor",
    "monitors",
    multiple=True,
    help="A name, or a pattern such as 'fraud/*'. [default: all]",
)
@click.option("--expires", metavar="DURATION", help="Such as 12h or 90d. [default: never]")
@json_option
def create(
    name: str, role: "Role", monitors: tuple[str, ...], expires: str | None, as_json: bool
) -> None:
    """Make a token for the person or program NAME. It is shown only now."""
    from driftseal.infra.access import Principal, tokens
    from driftseal.infra.access.scope import Scope

    holder, life = (
        Principal(name, role, Scope(monitors or ("*",))),
        None if expires is None else _life(expires),
    )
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
    say(
        f"Token {made.token_id}: {name}, {role} of {', '.join(made.scope.patterns)}. It is not shown again.",
        err=True,
    )
    say(secret)


@command.command()
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(["viewer", "investigator", "admin"]),
    default="investigator",
    show_default=True,
)
@click.option(
    "--monitor",
    "monitors",
    multiple=True,
    help="A name, or a pattern such as 'fraud/*'. [default: all]",
)
def link(name: str, role: "Role", monitors: tuple[str, ...]) -> None:
    """Print a link that signs NAME in to the web app, for 12 hours."""
    from driftseal.findings.settings import FindingsSettings
    from driftseal.infra.access import Principal, tokens
    from driftseal.infra.access.scope import Scope

    with _database().writing() as connection:
        say(
            tokens.link(
                connection,
                Principal(name, role, Scope(monitors or ("*",))),
                FindingsSettings.load().public_url,
            )
        )


@command.command("list")
@json_option
def list_tokens(as_json: bool) -> None:
    """List the tokens and browser sessions that are in force."""
    from driftseal.infra.access import tokens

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
@click.argument("which", metavar="[ID|NAME]", required=False)
@click.option(
    "--id", "token_id", type=click.IntRange(1, 2**31), help="For a number that is also a name."
)
@click.option("--name", help="For a name that is also an id.")
def revoke(which: str | None, token_id: int | None, name: str | None) -> None:
    """End one token and its sessions, or all that bear a name."""
    from driftseal.infra.access import tokens

    if [which, token_id, name].count(None) != 2:
        raise click.UsageError("give one id or name")
    with _database().writing() as connection:
        chosen = token_id or name or tokens.id_or_name(connection, which or "")
        ended = tokens.revoke(connection, chosen)
    say(f"Tokens and sessions ended: {len(ended)}")
    for ended_id, holder in ended:
        say(f"  {ended_id}, of {holder}")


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
    from driftseal.infra.database import Database

    return Database.open(Settings.load())
