"""The log in one SQLite file, for one machine. Only one reader of a group reads at a time."""

import fcntl
import json
import secrets
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np

from driftseal.contracts.errors import NoSuchTopic, Unavailable
from driftseal.contracts.time import SECOND, now
from driftseal.infra.broker.log import (
    BYTES_PER_POLL,
    RECORDS_PER_POLL,
    Batch,
    Owner,
    Progress,
    Topics,
    Undelivered,
)
from driftseal.infra.broker.partitioner import home_partition
from driftseal_client.forks import no_fork

_IDLE_SECONDS = 0.02
_BUSY_SECONDS = 30
_RETRY_SECONDS = 0.005
_KEEP_READ_RECORDS = 86_400 * SECOND
_TABLES = """
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS partitions (
        id INTEGER PRIMARY KEY, topic, number, next_offset, UNIQUE (topic, number)
    );
    CREATE TABLE IF NOT EXISTS records (place INTEGER PRIMARY KEY, time, key, value);
    CREATE TABLE IF NOT EXISTS commits (
        partition, reader_group, offset, PRIMARY KEY (partition, reader_group)
    );
"""
_OFFSET_BITS = 48  # a record's place is its partition's id, then its offset


@contextmanager
def _as_unavailable() -> Iterator[None]:
    """Raises SQLite's errors as `Unavailable`."""
    try:
        yield
    except sqlite3.Error as error:
        hint = ": run `driftseal init`" if "no such table" in str(error) else ""
        raise Unavailable(f"the embedded log: {error}{hint}") from error


def _connect(path: Path, timeout: float = _BUSY_SECONDS) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=timeout, isolation_level=None, check_same_thread=False)


@contextmanager
def _connection(path: Path, timeout: float = _BUSY_SECONDS) -> Iterator[sqlite3.Connection]:
    """A short-lived one. The process cannot fork while it is open, which SQLite forbids."""
    with _as_unavailable(), no_fork, closing(_connect(path, timeout)) as database:
        yield database


@contextmanager
def _transaction(path: Path) -> Iterator[sqlite3.Connection]:
    """Waits for other writers without holding `no_fork`, so that the host can fork meanwhile."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        with _connection(path, timeout=0) as database, database:
            if _begin(database, may_retry=time.monotonic() < deadline):
                yield database
                return
        time.sleep(_RETRY_SECONDS)


def _begin(database: sqlite3.Connection, may_retry: bool) -> bool:
    """False if another writer has the lock."""
    try:
        database.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        if may_retry and error.sqlite_errorname.startswith("SQLITE_BUSY"):
            return False
        raise
    return True


def _partition_ids(database: sqlite3.Connection, topic: str) -> list[int]:
    query = "SELECT id FROM partitions WHERE topic = ? ORDER BY number"
    rows = database.execute(query, [topic]).fetchall()
    if not rows:
        raise NoSuchTopic(f"the embedded log has no topic {topic}: run `driftseal init`")
    return [partition for (partition,) in rows]


def _delete(database: sqlite3.Connection, partition: int, before_offset: int) -> None:
    base = partition << _OFFSET_BITS
    statement = "DELETE FROM records WHERE place >= ? AND place < ?"
    database.execute(statement, [base, base + before_offset])


def _lock_file(path: Path, group: str) -> TextIO:
    """Whoever locks it is the group's one reader."""
    return path.with_suffix(f".{group}.lock").open("w")


def _try_lock(file: TextIO, kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class EmbeddedLog:
    def __init__(self, topics: Topics, path: Path) -> None:
        self.topics = topics
        self._path = path

    def create_topics(self, partitions: int) -> None:
        with _connection(self._path) as database:
            database.executescript(_TABLES)
        with _transaction(self._path) as database:
            existing = {topic for (topic,) in database.execute("SELECT topic FROM partitions")}
            if not existing:
                database.execute(f"PRAGMA user_version = {secrets.randbits(31)}")
            insert = "INSERT INTO partitions (topic, number, next_offset) VALUES (?, ?, 0)"
            for topic in self.topics:
                if topic not in existing:
                    database.executemany(insert, [(topic, number) for number in range(partitions)])

    def partitions(self, topic: str, patience: float = 15) -> int:
        with _connection(self._path) as database:
            return len(_partition_ids(database, topic))

    def identity(self, topic: str) -> str:
        """The file's random id, since a topic can be deleted only with the whole file."""
        with _connection(self._path) as database:
            _partition_ids(database, topic)  # which raises if there is no such topic
            return str(database.execute("PRAGMA user_version").fetchone()[0])

    def progress(self, group: str, topics: Sequence[str]) -> Progress:
        query = """
            SELECT topic, number, next_offset, coalesce(offset, 0) FROM partitions
            LEFT JOIN commits ON partition = id AND reader_group = ?
            WHERE topic IN (SELECT value FROM json_each(?))
        """
        with _connection(self._path) as database:
            rows = database.execute(query, [group, json.dumps(topics)]).fetchall()
        written = sum(end for _, _, end, _ in rows)
        commits = {(topic, partition): offset for topic, partition, _, offset in rows}
        with _lock_file(self._path, group) as lock:
            readers = 0 if _try_lock(lock, fcntl.LOCK_SH) else 1
        return Progress(readers, written, written - sum(commits.values()), commits)

    def unsafe_settings(self) -> list[str]:
        return []

    def writer(self, patience: float = 30) -> "EmbeddedWriter":
        return EmbeddedWriter(self._path)

    def reader(
        self, group: str, topics: Sequence[str], owner: Owner | None = None
    ) -> "EmbeddedReader":
        return EmbeddedReader(self._path, group, topics, owner)

    def delete_before(self, topic: str, partition: int, offset: int) -> None:
        with _transaction(self._path) as database:
            _delete(database, _partition_ids(database, topic)[partition], offset)


class _QueuedRecords(NamedTuple):
    topic: str
    key: str | None
    values: Sequence[bytes]
    partition: int | None


class EmbeddedWriter:
    """Writes all that was sent in one transaction, at the flush."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._queued: list[_QueuedRecords] = []

    def send(
        self, topic: str, key: str | None, values: Sequence[bytes], partition: int | None = None
    ) -> None:
        self._queued.append(_QueuedRecords(topic, key, values, partition))

    def flush(self) -> None:
        queued = self._queued
        self._queued = []
        if not queued:
            return
        try:
            with _transaction(self._path) as database:
                for records in queued:
                    _append(database, records)
        except Unavailable as error:
            values = [value for records in queued for value in records.values]
            raise Undelivered(str(error), values) from error


def _append(database: sqlite3.Connection, records: _QueuedRecords) -> None:
    topic, key, values, number = records
    ids = _partition_ids(database, topic)
    if number is None:
        number = home_partition(key or "", len(ids))
    update = (
        "UPDATE partitions SET next_offset = next_offset + ? WHERE id = ? RETURNING next_offset"
    )
    [(next_offset,)] = database.execute(update, [len(values), ids[number]]).fetchall()
    first_place = (ids[number] << _OFFSET_BITS) + next_offset - len(values)
    appended_at = now()
    key_bytes = key.encode() if key else None
    rows = (
        (place, appended_at, key_bytes, value) for place, value in enumerate(values, first_place)
    )
    database.executemany("INSERT INTO records VALUES (?, ?, ?, ?)", rows)


class EmbeddedReader:
    """Reads every partition once it has its group's lock, and nothing until then."""

    @_as_unavailable()
    def __init__(self, path: Path, group: str, topics: Sequence[str], owner: Owner | None) -> None:
        self._path = path
        self._group = group
        self._owner = owner
        self._database = _connect(path)
        # Both by topic and partition.
        self._ids: dict[tuple[str, int], int] = {}
        self._positions: dict[tuple[str, int], int] = {}
        for topic in topics:
            for partition, partition_id in enumerate(_partition_ids(self._database, topic)):
                self._ids[topic, partition] = partition_id
        self._lock = _lock_file(path, group)

    @_as_unavailable()
    def poll(self, timeout: float, most: int = RECORDS_PER_POLL) -> list[Batch]:
        deadline = time.monotonic() + timeout
        while True:
            if not self._positions:
                self._join()
            read = [self._read(topic, partition, most) for topic, partition in self._positions]
            batches = [batch for batch in read if batch]
            if batches or time.monotonic() >= deadline:
                return batches
            time.sleep(_IDLE_SECONDS)

    def _join(self) -> None:
        if not _try_lock(self._lock, fcntl.LOCK_EX):
            return
        query = "SELECT partition, offset FROM commits WHERE reader_group = ?"
        committed = dict(self._database.execute(query, [self._group]).fetchall())
        positions = {}
        for (topic, partition), partition_id in self._ids.items():
            if self._owner:
                positions[topic, partition] = self._owner.take(partition)
            else:
                positions[topic, partition] = committed.get(partition_id, 0)
        self._positions = positions

    def _read(self, topic: str, partition: int, most: int) -> Batch | None:
        base = self._ids[topic, partition] << _OFFSET_BITS
        position = self._positions[topic, partition]
        query = """
            SELECT place, time, key, value FROM records
            WHERE place >= ? AND place < ? ORDER BY place LIMIT ?
        """
        partition_end = base + (1 << _OFFSET_BITS)
        with closing(
            self._database.execute(query, [base + position, partition_end, most])
        ) as found:
            rows = _first_megabytes(found)
        if not rows:
            return None
        places, times, keys, values = zip(*rows, strict=True)
        batch = Batch(
            topic=topic,
            partition=partition,
            offsets=np.array(places) - base,
            times=np.array(times),
            keys=keys,
            values=list(values),
            deleted=places[0] - base - position,
        )
        self._positions[topic, partition] = batch.next_offset
        return batch

    def assigned(self) -> set[int]:
        return {partition for _, partition in self._positions}

    def hold(self) -> None:
        """Nothing is needed: the lock lasts until the reader closes."""

    def commit(self, topic: str, partition: int, offset: int) -> None:
        partition_id = self._ids[topic, partition]
        with suppress(Unavailable), _transaction(self._path) as database:
            statement = "INSERT OR REPLACE INTO commits VALUES (?, ?, ?)"
            database.execute(statement, [partition_id, self._group, offset])
            _apply_retention(database, partition_id)

    def close(self) -> None:
        if self._owner:
            for _, partition in self._positions:
                self._owner.drop(partition)
        self._database.close()
        self._lock.close()


def _first_megabytes(found: sqlite3.Cursor) -> list[Any]:
    rows = []
    size = 0
    for row in found:
        rows.append(row)
        size += len(row[-1])
        if size >= BYTES_PER_POLL:
            break
    return rows


def _apply_retention(database: sqlite3.Connection, partition_id: int) -> None:
    """Deletes the old records that every group has read."""
    query = "SELECT min(offset) FROM commits WHERE partition = ?"
    [(read_by_all,)] = database.execute(query, [partition_id]).fetchall()
    query = """
        SELECT place FROM records
        WHERE place >= ? AND place < ? AND time > ? ORDER BY place LIMIT 1
    """
    base = partition_id << _OFFSET_BITS
    cutoff = now() - _KEEP_READ_RECORDS
    first_recent = database.execute(query, [base, base + read_by_all, cutoff]).fetchone()
    keep_from = first_recent[0] - base if first_recent else read_by_all
    _delete(database, partition_id, keep_from)
