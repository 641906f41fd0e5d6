"""The work of the `token` commands, each in one transaction."""

from contextlib import closing
from datetime import timedelta
from typing import Any

from driftseal.contracts.settings import Settings
from driftseal.findings.settings import FindingsSettings
from driftseal.infra.access import Principal, tokens
from driftseal.infra.database import Database


def create_token(
    settings: Settings, holder: Principal, life: timedelta | None
) -> tuple[str, Principal]:
    """Returns the secret, and its holder with the token's id and expiry."""
    with closing(Database.open(settings)) as database, database.writing() as connection:
        secret = tokens.issue(connection, holder, life)
        return secret, tokens.authenticate(connection, secret)


def sign_in_link(settings: Settings, holder: Principal) -> str:
    """An address that signs its holder in to the web app."""
    site_url = FindingsSettings.load().public_url
    with closing(Database.open(settings)) as database, database.writing() as connection:
        return tokens.link(connection, holder, site_url)


def tokens_in_force(settings: Settings) -> list[dict[str, Any]]:
    """Browser sessions are among them."""
    with closing(Database.open(settings)) as database, database.reading() as connection:
        return tokens.in_force(connection)


def revoke_tokens(
    settings: Settings, token_id: int | None, name: str | None, id_or_name: str | None
) -> list[tuple[int, str]]:
    """Takes one of the three. Returns the id and holder of each token that ended."""
    with closing(Database.open(settings)) as database, database.writing() as connection:
        which = token_id or name or tokens.id_or_name(connection, id_or_name or "")
        return tokens.revoke(connection, which)
