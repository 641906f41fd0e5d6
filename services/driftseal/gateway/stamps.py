"""Remembers the time that the gateway gave each row that came without one.

Duplicates are found within a window, so a retry must get the same time as its first attempt.
"""

import hashlib
import json
import struct
from collections.abc import Sequence

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Text,
    bindparam,
    cast,
    delete,
    func,
    select,
    true,
)
from sqlalchemy.dialects.postgresql import JSON

from driftseal.contracts.time import now
from driftseal.infra.database.connection import insert
from driftseal.infra.database.tables import stamps

_FORGOTTEN_AT_ONCE = 50_000


def stamp(connection: Connection, monitor: str, ids: Sequence[str], time: int) -> list[int]:
    """`time` for the ids that are new, and its first time for each of the others."""
    keys = _keys(monitor, ids)
    key = _as_column(connection, keys)
    new_rows = select(key, bindparam("time", time, BigInteger), bindparam("now", now(), BigInteger))
    new_rows = new_rows.where(true())  # SQLite cannot parse ON CONFLICT after a bare SELECT
    adding = insert(connection, stamps).from_select(list(stamps.c), new_rows)
    options = {"preserve_rowcount": True}
    added = connection.execute(adding.on_conflict_do_nothing(), execution_options=options)
    if added.rowcount == len(keys):
        return [time] * len(keys)
    query = select(stamps.c.key, stamps.c.event_time).where(stamps.c.key.in_(select(key)))
    first_times = dict(connection.execute(query).all())
    return [first_times.get(each, time) for each in keys]


def forget(connection: Connection, before: int) -> bool:
    """Deletes some of the stamps made before a time. Returns whether more may remain."""
    old = select(stamps.c.key).where(stamps.c.kept_at < before).limit(_FORGOTTEN_AT_ONCE)
    deleted = connection.execute(delete(stamps).where(stamps.c.key.in_(old)))
    return deleted.rowcount == _FORGOTTEN_AT_ONCE


def _keys(monitor: str, ids: Sequence[str]) -> tuple[int, ...]:
    """64-bit hashes. If two collide, the later row is still stored, with the earlier one's time."""
    digests = [hashlib.blake2b(f"{monitor} {id}".encode(), digest_size=8).digest() for id in ids]
    return struct.unpack(f">{len(ids)}q", b"".join(digests))


def _as_column(connection: Connection, keys: Sequence[int]) -> ColumnElement[int]:
    """The keys as one parameter. Sorted, so that rival requests lock rows in the same order."""
    listed = bindparam("keys", json.dumps(sorted(set(keys))), Text)
    if connection.dialect.name == "sqlite":
        table = func.json_each(listed).table_valued("value")
    else:
        table = func.json_array_elements_text(cast(listed, JSON)).table_valued("value")
    return cast(table.c.value, BigInteger)
