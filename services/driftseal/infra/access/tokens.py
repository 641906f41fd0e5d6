"""Tokens, and browsers' sessions. A secret is 256 random bits, shown once and kept only as its SHA-256."""

import secrets
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, select, update

from driftseal.contracts.canonical import sha256
from driftseal.contracts.errors import BadInput, NotFound, SignedOut
from driftseal.infra.access.principal import Principal
from driftseal.infra.access.scope import Scope
from driftseal.infra.database.tables import tokens

SESSION_LIFE = timedelta(hours=12)


def issue(connection: Connection, holder: Principal, life: timedelta | None = None) -> str:
    return _add(connection, holder, datetime.now(UTC) + life if life else None, session=False)


def link(connection: Connection, holder: Principal, site_url: str) -> str:
    """An address that signs its holder in, for as long as a session lasts."""
    return f"{site_url}/sign-in?token={issue(connection, holder, SESSION_LIFE)}"


def open_session(connection: Connection, holder: Principal) -> str:
    """It ends no later than the token that it was opened with."""
    now = datetime.now(UTC)
    connection.execute(delete(tokens).where(tokens.c.session, tokens.c.expires_at < now))
    return _add(
        connection,
        holder,
        min(now + SESSION_LIFE, holder.expires_at or now + SESSION_LIFE),
        session=True,
    )


def authenticate(connection: Connection, secret: str | None, *, session: bool = False) -> Principal:
    if not secret:
        raise SignedOut("a token is needed: make one with `driftseal token create`")
    row = connection.execute(
        select(tokens).filter_by(digest=_digest(secret), session=session).where(_live())
    ).first()
    if row is None:
        raise SignedOut("the token is unknown, expired or revoked")
    return Principal(row.name, row.role, Scope(tuple(row.monitors)), row.id, row.expires_at)


def revoke(connection: Connection, which: int | str) -> list[tuple[int, str]]:
    """One token and its sessions by id, or all of a person's by name.

    Returns the id and name of each that ended. Raises `NotFound` if none did.
    """
    chosen: ColumnElement[bool]
    if isinstance(which, int):
        chosen = (tokens.c.id == which) | (tokens.c.parent == which)
    else:
        chosen = tokens.c.name == which
    ending = update(tokens).where(chosen, _live()).returning(tokens.c.id, tokens.c.name)
    ended = connection.execute(ending, {"revoked_at": datetime.now(UTC)}).all()
    if not ended:
        kind = "id" if isinstance(which, int) else "name"
        raise NotFound(f"no token in force has the {kind} {which!r}")
    return sorted((id, name) for id, name in ended)


def id_or_name(connection: Connection, text: str) -> int | str:
    """What a person means by it. Raises `BadInput` if it is one token's id and another's name."""
    if not (text.isdecimal() and len(text) < 10):
        return text
    named = set(connection.scalars(select(tokens.c.id).filter_by(name=text)))
    if not named:
        return int(text)
    holder = connection.scalar(select(tokens.c.name).filter_by(id=int(text)).where(_live()))
    if holder is not None and named != {int(text)}:
        raise BadInput(
            f"{text} is both a name and the id of a token of {holder}: say which with --name {text} or --id {text}"
        )
    return text


def in_force(connection: Connection) -> list[dict[str, Any]]:
    shown = tokens.c["id", "name", "role", "monitors", "session", "created_at", "expires_at"]
    return [
        dict(row)
        for row in connection.execute(
            select(*shown).where(_live()).order_by(tokens.c.id)
        ).mappings()
    ]


def _add(
    connection: Connection, holder: Principal, expires_at: datetime | None, *, session: bool
) -> str:
    secret = f"dseal_{secrets.token_urlsafe(32)}"
    row = {
        "digest": _digest(secret),
        "name": holder.name,
        "role": holder.role,
        "monitors": holder.scope.patterns,
    }
    span = {"created_at": datetime.now(UTC), "expires_at": expires_at}
    connection.execute(
        tokens.insert(), row | span | {"session": session, "parent": holder.token_id}
    )
    return secret


def _digest(secret: str) -> str:
    return sha256(secret.encode(errors="replace"))


def _live() -> ColumnElement[bool]:
    return tokens.c.revoked_at.is_(None) & (
        tokens.c.expires_at.is_(None) | (tokens.c.expires_at > datetime.now(UTC))
    )
