"""The time that a row was first given. A window absorbs a repeated id, so a retry must land in the same window."""

import hashlib
import json
import struct
from collections.abc import Sequence

from sqlalchemy import BigInteger, Connection, Text, bindparam, cast, delete, func, select, true
from sqlalchemy.dialects.postgresql import JSON

from driftseal.contracts.time import now
from driftseal.infra.database.connection import insert
from driftseal.infra.database.tables import stamps

_FORGOTTEN_AT_ONCE = 50_000


def stamp(connection: Connection, monitor: str, ids: Sequence[str], time: int) -> list[int]:
    """`time` for the ids that are new, and its first time for each of the others."""
    # Two ids share a key once in 2**64 pairs. The later row is then kept, with the earlier one's time.
    digests = b"".join(
        [hashlib.blake2b(f"{monitor} {id}".encode(), digest_size=8).digest() for id in ids]
    )
    keys = struct.unpack(f">{len(ids)}q", digests)
    # One parameter for all of them, in order, so that rival requests lock their rows in the same order.
    listed = bindparam("keys", json.dumps(sorted(set(keys))), Text)
    if connection.dialect.name == "sqlite":
        each = func.json_each(listed).table_valued("value")
    else:
        each = func.json_array_elements_text(cast(listed, JSON)).table_valued("value")
    key = cast(each.c.value, BigInteger)
    new = select(
        key, bindparam("time", time, BigInteger), bindparam("now", now(), BigInteger)
    ).where(true())
    adding = insert(connection, stamps).from_select(list(stamps.c), new).on_conflict_do_nothing()
    if connection.execute(adding, execution_options={"preserve_rowcount": True}).rowcount == len(
        keys
    ):
        return [time] * len(keys)
    first = dict(
        connection.execute(
            select(stamps.c.key, stamps.c.event_time).where(stamps.c.key.in_(select(key)))
        ).all()
    )
    return [first.get(key, time) for key in keys]


def forget(connection: Connection, before: int) -> bool:
    """Whether more remain to be forgotten."""
    old = select(stamps.c.key).where(stamps.c.kept_at < before).limit(_FORGOTTEN_AT_ONCE)
    return (
        connection.execute(delete(stamps).where(stamps.c.key.in_(old))).rowcount
        == _FORGOTTEN_AT_ONCE
    )
