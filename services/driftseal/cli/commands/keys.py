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
    from driftseal.infra.evidence import Trust

    entries = Trust.load(Settings.load()).entries
    keys = [
        {name: entry.get(name) for name in ("keyid", "role", "added", "revoked")}
        for entry in entries
    ]
    if as_json:
        print_json({"keys": keys})
    else:
        rows = (
            [entry["keyid"][:_SHORT], entry["role"], entry.get("added"), entry.get("revoked")]
            for entry in entries
        )
        print_table(["key", "role", "added", "revoked"], rows)


@command.command()
@_role
@json_option
def rotate(role: _Role, as_json: bool) -> None:
    """Replace a role's key file. What the old key signed stays trusted."""
    from driftseal.contracts.settings import Settings
    from driftseal.infra.evidence.keys import rotate_key

    _tell(rotate_key(Settings.load(), role), f"now signs as {role}", as_json)


@command.command()
@_role
@click.argument("public_key", type=click.File("rb"))
@json_option
def add(role: _Role, public_key: BinaryIO, as_json: bool) -> None:
    """Trust a PEM public key, such as that of a key in a KMS."""
    from driftseal.contracts.settings import Settings
    from driftseal.infra.evidence.keys import add_key

    _tell(add_key(Settings.load(), role, public_key.read(2**16)), f"is trusted as {role}", as_json)


@command.command()
@click.argument("key")
@click.confirmation_option(
    prompt="Everything that this key ever signed will fail verification, until `keys keep`. Go on?"
)
@json_option
def revoke(key: str, as_json: bool) -> None:
    """Distrust all that a key signed. KEY is the start of its id."""
    from driftseal.contracts.settings import Settings
    from driftseal.infra.evidence.keys import revoke_key

    _tell(revoke_key(Settings.load(), key), "is revoked", as_json)


@command.command()
@click.argument("keys", nargs=-1, required=True)
@click.option(
    "--prunings",
    is_flag=True,
    help="Keep the records of pruning too, which only you can vouch for.",
)
@click.option("--dry-run", is_flag=True, help="Count, and change nothing.")
@json_option
def keep(keys: tuple[str, ...], prunings: bool, dry_run: bool, as_json: bool) -> None:
    """Trust again what revoked KEYS signed, as far as other evidence vouches for it.

    That is mostly what the database held when they were revoked. Name together all keys that leaked together.
    It exits 1 if some documents are left untrusted.
    """
    from driftseal.audit.revocation import keep
    from driftseal.audit.revocation_review import UNREADABLE
    from driftseal.contracts.settings import Settings

    survey = keep(Settings.load(), keys, prunings, dry_run)
    if as_json:
        print_json(
            {
                "dry_run": dry_run,
                "kept": survey.kept,
                "left": survey.left,
                "policies": survey.policies,
            }
        )
    else:
        kinds = sorted(survey.kept | survey.left)
        print_table(
            ["document", "kept", "left"],
            ([kind, survey.kept[kind], survey.left[kind]] for kind in kinds),
        )
        for monitor, versions in survey.policies.items():
            say(
                f"Check that you published these versions of {monitor}: {', '.join(map(str, sorted(versions)))}."
            )
        if survey.left[UNREADABLE]:
            say(
                "Some documents are damaged, or signed by a revoked key that you did not name: see `driftseal verify`."
            )
        if survey.left["pruning"]:
            say("If every record of pruning is your own, run this again with --prunings.")
        changed = survey.kept and not dry_run
        say(
            "Copy the trust file to every machine that has its own."
            if changed
            else "Nothing was changed."
        )
    click.get_current_context().exit(1 if survey.left else 0)


def _tell(keyid: str, news: str, as_json: bool) -> None:
    if as_json:
        print_json({"keyid": keyid})
    else:
        say(
            f"The key {keyid[:_SHORT]} {news}. Copy the trust file to every machine that has its own."
        )
