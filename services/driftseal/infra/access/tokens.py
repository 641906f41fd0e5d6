"""Tokens and browser sessions. A secret is 256 random bits, and only its SHA-256 is stored."""

import secrets
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

from sqlalchemy import (
    BindParameter,
    ColumnElement,
    Connection,
    Select,
    bindparam,
    delete,
    select,
    update,
)

from driftseal.contracts.canonical import sha256
from driftseal.contracts.errors import BadInput, NotFound, SignedOut
from driftseal.infra.access.principal import Principal
from driftseal.infra.access.scope import Scope
from driftseal.infra.database.tables import tokens

SESSION_LIFE = timedelta(hours=12)
_MAX_ID_DIGITS = 9


def issue(connection: Connection, holder: Principal, life: timedelta | None = None) -> str:
    """Returns a new token's secret. Without `life` it never expires."""
    expires_at = datetime.now(UTC) + life if life else None
    return _add(connection, holder, expires_at, session=False)


def link(connection: Connection, holder: Principal, site_url: str) -> str:
    """An address that signs its holder in, for as long as a session lasts."""
    return f"{site_url}/sign-in?token={issue(connection, holder, SESSION_LIFE)}"


def open_session(connection: Connection, holder: Principal) -> str:
    """Returns a new session's secret. It ends no later than the token that opened it."""
    now = datetime.now(UTC)
    connection.execute(delete(tokens).where(tokens.c.session, tokens.c.expires_at < now))
    expires_at = now + SESSION_LIFE
    if holder.expires_at:
        expires_at = min(expires_at, holder.expires_at)
    return _add(connection, holder, expires_at, session=True)


def authenticate(connection: Connection, secret: str | None, *, session: bool = False) -> Principal:
    """The holder of a token, or with `session` of a session. Raises `SignedOut`."""
    if not secret:
        raise SignedOut("a token is needed: make one with `driftseal token create`")
    wanted = {"digest": _digest(secret), "session": session, "now": datetime.now(UTC)}
    row = connection.execute(_holder_query(), wanted).first()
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
    return sorted((row.id, row.name) for row in ended)


def id_or_name(connection: Connection, text: str) -> int | str:
    """Reads text as an id or a name. Raises `BadInput` if it fits one token each way."""
    if not text.isdecimal() or len(text) > _MAX_ID_DIGITS:
        return text
    token_id = int(text)
    ids_with_that_name = set(connection.scalars(select(tokens.c.id).filter_by(name=text)))
    if not ids_with_that_name:
        return token_id
    holder = connection.scalar(select(tokens.c.name).filter_by(id=token_id).where(_live()))
    if holder is not None and ids_with_that_name != {token_id}:
        raise BadInput(
            f"{text} is both a name and the id of a token of {holder}: "
            f"say which with --name {text} or --id {text}"
        )
    return text


def in_force(connection: Connection) -> list[dict[str, Any]]:
    """The tokens and sessions that have neither expired nor been revoked, oldest first."""
    shown = tokens.c["id", "name", "role", "monitors", "session", "created_at", "expires_at"]
    query = select(*shown).where(_live()).order_by(tokens.c.id)
    return [dict(row) for row in connection.execute(query).mappings()]


def _add(
    connection: Connection, holder: Principal, expires_at: datetime | None, *, session: bool
) -> str:
    secret = f"dseal_{secrets.token_urlsafe(32)}"
    row = {
        "digest": _digest(secret),
        "name": holder.name,
        "role": holder.role,
        "monitors": holder.scope.patterns,
        "session": session,
        "parent": holder.token_id,
        "created_at": datetime.now(UTC),
        "expires_at": expires_at,
    }
    connection.execute(tokens.insert(), row)
    return secret


def _digest(secret: str) -> str:
    return sha256(secret.encode(errors="replace"))


@cache  # every request runs it, and building it costs more than running it
def _holder_query() -> Select[Any]:
    query = select(tokens).filter_by(digest=bindparam("digest"), session=bindparam("session"))
    return query.where(_live_at(bindparam("now")))


def _live() -> ColumnElement[bool]:
    return _live_at(datetime.now(UTC))


def _live_at(moment: datetime | BindParameter[datetime]) -> ColumnElement[bool]:
    is_unexpired = tokens.c.expires_at.is_(None) | (tokens.c.expires_at > moment)
    return tokens.c.revoked_at.is_(None) & is_unexpired
