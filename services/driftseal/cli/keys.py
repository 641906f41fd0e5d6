"""`keys`: the signing keys and the trust file."""

from typing import BinaryIO

import click

from driftseal.audit.revocation import allowlist_documents
from driftseal.audit.revocation_review import UNREADABLE, RevocationReview
from driftseal.cli.options import json_option
from driftseal.cli.output import print_json, say
from driftseal.cli.tables import print_table
from driftseal.contracts.settings import Settings
from driftseal.infra.evidence import Trust
from driftseal.infra.evidence.documents import Role
from driftseal.infra.evidence.keys import ALL_ROLES, add_key, revoke_key, rotate_key

_SHOWN_DIGITS = 12  # of a key's id
_LARGEST_PEM_BYTES = 2**16
_COPY_THE_TRUST_FILE = "Copy the trust file to every machine that has its own."

_role_argument = click.argument("role", type=click.Choice(ALL_ROLES))


@click.group()
def keys() -> None:
    """List, rotate and revoke signing keys."""


@keys.command("list")
@json_option
def list_keys(as_json: bool) -> None:
    """The trust file's keys, oldest first."""
    shown = []
    for entry in Trust.load(Settings.load()).entries:
        shown.append({name: entry.get(name) for name in ("keyid", "role", "added", "revoked")})
    if as_json:
        print_json({"keys": shown})
        return
    rows = [
        [str(key["keyid"])[:_SHOWN_DIGITS], key["role"], key["added"], key["revoked"]]
        for key in shown
    ]
    print_table(["key", "role", "added", "revoked"], rows)


@keys.command()
@_role_argument
@json_option
def rotate(role: Role, as_json: bool) -> None:
    """Replace a role's key file. What the old key signed stays trusted."""
    keyid = rotate_key(Settings.load(), role)
    _print_change(keyid, f"now signs as {role}", as_json)


@keys.command()
@_role_argument
@click.argument("public_key", type=click.File("rb"))
@json_option
def add(role: Role, public_key: BinaryIO, as_json: bool) -> None:
    """Trust a PEM public key, such as that of a key in a KMS."""
    keyid = add_key(Settings.load(), role, public_key.read(_LARGEST_PEM_BYTES))
    _print_change(keyid, f"is trusted as {role}", as_json)


@keys.command()
@click.argument("key")
@click.confirmation_option(
    prompt="Everything that this key ever signed will fail verification, until `keys keep`. Go on?"
)
@json_option
def revoke(key: str, as_json: bool) -> None:
    """Distrust all that a key signed. KEY is the start of its id."""
    keyid = revoke_key(Settings.load(), key)
    _print_change(keyid, "is revoked", as_json)


@keys.command()
@click.argument("prefixes", metavar="KEYS...", nargs=-1, required=True)
@click.option(
    "--prunings",
    is_flag=True,
    help="Keep the records of pruning and retention's summaries too, which only you can vouch for.",
)
@click.option("--dry-run", is_flag=True, help="Count, and change nothing.")
@json_option
def keep(prefixes: tuple[str, ...], prunings: bool, dry_run: bool, as_json: bool) -> None:
    """Trust again what revoked KEYS signed, as far as other evidence confirms it.

    That is mostly what the database held when they were revoked. Name together all keys that
    leaked together. It exits 1 if some documents are left untrusted.
    """
    review = allowlist_documents(Settings.load(), prefixes, prunings, dry_run)
    if as_json:
        outcome = {
            "dry_run": dry_run,
            "kept": review.allowlisted,
            "left": review.untrusted,
            "policies": review.policy_versions,
        }
        print_json(outcome)
    else:
        _print_review(review, dry_run)
    raise click.exceptions.Exit(1 if review.untrusted else 0)


def _print_review(review: RevocationReview, dry_run: bool) -> None:
    kinds = sorted(review.allowlisted | review.untrusted)
    rows = [[kind, review.allowlisted[kind], review.untrusted[kind]] for kind in kinds]
    print_table(["document", "kept", "left"], rows)
    for monitor, versions in review.policy_versions.items():
        numbers = ", ".join(map(str, sorted(versions)))
        say(f"Check that you published these versions of {monitor}: {numbers}.")
    if review.untrusted[UNREADABLE]:
        say(
            "Some documents are damaged, or signed by a revoked key that you did not name: "
            "see `driftseal verify`."
        )
    if review.untrusted["pruning"]:
        say("If every record of pruning is your own, run this again with --prunings.")
    if review.untrusted["summary"]:
        say("If only your retention service has deleted windows, run this again with --prunings.")
    if review.allowlisted and not dry_run:
        say(_COPY_THE_TRUST_FILE)
    else:
        say("Nothing was changed.")


def _print_change(keyid: str, change: str, as_json: bool) -> None:
    if as_json:
        print_json({"keyid": keyid})
    else:
        say(f"The key {keyid[:_SHOWN_DIGITS]} {change}. {_COPY_THE_TRUST_FILE}")
