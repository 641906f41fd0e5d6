"""`token`: access to the web app, the API and the gateway."""

from datetime import timedelta
from typing import Any

import click

from driftseal.cli.options import json_option
from driftseal.cli.output import print_json, say
from driftseal.cli.tables import print_table
from driftseal.contracts.settings import Settings
from driftseal.contracts.time import parse_duration
from driftseal.infra.access import Principal, Role
from driftseal.infra.access.scope import Scope
from driftseal.runtime.tokens import create_token, revoke_tokens, sign_in_link, tokens_in_force

_LONGEST_LIFE = timedelta(days=3_650)

_monitors_option = click.option(
    "--monitor",
    "patterns",
    multiple=True,
    default=["*"],
    help="A name, or a pattern such as 'fraud/*'. [default: all]",
)


@click.group()
def token() -> None:
    """Make, list and revoke the tokens that open the web app, the API and the gateway."""


@token.command()
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(["sender", "viewer", "investigator", "admin"]),
    default="viewer",
    show_default=True,
)
@_monitors_option
@click.option("--expires", metavar="DURATION", help="Such as 12h or 90d. [default: never]")
@json_option
def create(
    name: str, role: Role, patterns: tuple[str, ...], expires: str | None, as_json: bool
) -> None:
    """Make a token for the person or program NAME. It is shown only now."""
    life = None if expires is None else _parse_life(expires)
    secret, holder = create_token(Settings.load(), Principal(name, role, Scope(patterns)), life)
    if as_json:
        made = {
            "id": holder.token_id,
            "token": secret,
            "name": name,
            "role": role,
            "monitors": holder.scope.patterns,
            "expires_at": holder.expires_at,
        }
        print_json(made)
        return
    rights = f"{role} of {', '.join(holder.scope.patterns)}"
    say(f"Token {holder.token_id}: {name}, {rights}. It is not shown again.", err=True)
    say(secret)


@token.command()
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(["viewer", "investigator", "admin"]),
    default="investigator",
    show_default=True,
)
@_monitors_option
def link(name: str, role: Role, patterns: tuple[str, ...]) -> None:
    """Print a link that signs NAME in to the web app, for 12 hours."""
    say(sign_in_link(Settings.load(), Principal(name, role, Scope(patterns))))


@token.command("list")
@json_option
def list_tokens(as_json: bool) -> None:
    """List the tokens and browser sessions that are in force."""
    in_force = tokens_in_force(Settings.load())
    if as_json:
        print_json(in_force)
        return
    headings = ["id", "name", "role", "monitors", "kind", "created", "expires"]
    print_table(headings, map(_table_row, in_force))


@token.command()
@click.argument("id_or_name", metavar="[ID|NAME]", required=False)
@click.option(
    "--id", "token_id", type=click.IntRange(1, 2**31), help="For a number that is also a name."
)
@click.option("--name", help="For a name that is also an id.")
def revoke(id_or_name: str | None, token_id: int | None, name: str | None) -> None:
    """End one token and its sessions, or all that bear a name."""
    given = [value for value in (id_or_name, token_id, name) if value is not None]
    if len(given) != 1:
        raise click.UsageError("give one id or name")
    ended = revoke_tokens(Settings.load(), token_id, name, id_or_name)
    say(f"Tokens and sessions ended: {len(ended)}")
    for ended_id, holder in ended:
        say(f"  {ended_id}, of {holder}")


def _table_row(fields: dict[str, Any]) -> list[Any]:
    return [
        fields["id"],
        fields["name"],
        fields["role"],
        ", ".join(fields["monitors"]),
        "session" if fields["session"] else "token",
        fields["created_at"],
        fields["expires_at"] or "never",
    ]


def _parse_life(text: str) -> timedelta:
    try:
        life = timedelta(microseconds=parse_duration(text))
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--expires") from None
    if not timedelta(0) < life <= _LONGEST_LIFE:
        raise click.BadParameter("it must be from 1s to 3650d", param_hint="--expires")
    return life
