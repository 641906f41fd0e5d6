from typing import BinaryIO, Literal

import click

from driftseal.cli.output import json_option, print_json, print_table, say

_Role = Literal["policy", "assembler", "evaluator"]
_role = click.argument("role", type=click.Choice(["policy", "assembler", "evaluator"]))
_SHORT = 12


@click.group("keys")
def command() -> None:
    """List, rotate and revoke signing keys."""


@command.command("list")
@json_option
def list_keys(as_json: bool) -> None:
    """The trust file's keys, oldest first."""
    from driftseal.contracts.settings import Settings
    from driftseal.evidence import Trust

    entries = Trust.load(Settings.load()).entries
    keys = [{name: entry.get(name) for name in ("keyid", "role", "added", "revoked")} for entry in entries]
    if as_json:
        print_json({"keys": keys})
    else:
        rows = ([entry["keyid"][:_SHORT], entry["role"], entry.get("added"), entry.get("revoked")] for entry in entries)
        print_table(["key", "role", "added", "revoked"], rows)


@command.command()
@_role
@json_option
def rotate(role: _Role, as_json: bool) -> None:
    """Replace a role's key file. What the old key signed stays trusted."""
    from driftseal.contracts.settings import Settings
    from driftseal.evidence.keys import rotate_key

    _tell(rotate_key(Settings.load(), role), f"now signs as {role}", as_json)


@command.command()
@_role
@click.argument("public_key", type=click.File("rb"))
@json_option
def add(role: _Role, public_key: BinaryIO, as_json: bool) -> None:
    """Trust a PEM public key, such as that of a key in a KMS."""
    from driftseal.contracts.settings import Settings
    from driftseal.evidence.keys import add_key

    _tell(add_key(Settings.load(), role, public_key.read(2**16)), f"is trusted as {role}", as_json)


@command.command()
@click.argument("key")
@click.confirmation_option(prompt="Everything that this key ever signed will fail verification. Go on?")
@json_option
def revoke(key: str, as_json: bool) -> None:
    """Distrust all that a key signed. KEY is the start of its id."""
    from driftseal.contracts.settings import Settings
    from driftseal.evidence.keys import revoke_key

    _tell(revoke_key(Settings.load(), key), "is revoked", as_json)


def _tell(keyid: str, news: str, as_json: bool) -> None:
    if as_json:
        print_json({"keyid": keyid})
    else:
        say(f"The key {keyid[:_SHORT]} {news}. Copy the trust file to every machine that has its own.")
