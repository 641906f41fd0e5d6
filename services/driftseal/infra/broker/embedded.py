"""The log in one SQLite file, for one machine. One reader of a group reads at a time; the others wait."""

import fcntl
import json
import secrets
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TextIO

import numpy as np

from driftseal.contracts.errors import Unavailable
from driftseal.contracts.forks import no_fork
from driftseal.contracts.time import SECOND, now
from driftseal.infra.broker.log import RECORDS_PER_POLL, Batch, Owner, Progress, Topics, Undelivered
from driftseal.infra.broker.partitioner import home_partition

_IDLE_SECONDS = 0.02
_BUSY_SECONDS = 30
_RETRY_SECONDS = 0.005
_KEEP_READ_RECORDS = 86_400 * SECOND
_TABLES = """
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS partitions (id INTEGER PRIMARY KEY, topic, number, next_offset, UNIQUE (topic, number));
    CREATE TABLE IF NOT EXISTS records (place INTEGER PRIMARY KEY, time, key, value);
    CREATE TABLE IF NOT EXISTS commits (partition, reader_group, offset, PRIMARY KEY (partition, reader_group));
"""
_OFFSET_BITS = 48  # a record's place is its partition's id, then its offset


@contextmanager
def _answering() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        hint = ": run `driftseal init`" if "no such table" in str(error) else ""
        raise Unavailable(f"the embedded log: {error}{hint}") from error


def _connect(path: Path, timeout: float = _BUSY_SECONDS) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=timeout, isolation_level=None, check_same_thread=False)


@contextmanager
def _transaction(path: Path) -> Iterator[sqlite3.Connection]:
    """Waits for other writers without holding `no_fork`, so that the host can fork meanwhile."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        with _answering(), no_fork, closing(_connect(path, timeout=0)) as database, database:
            if _begin(database, may_retry=time.monotonic() < deadline):
                yield database
                return
        time.sleep(_RETRY_SECONDS)


def _begin(database: sqlite3.Connection, may_retry: bool) -> bool:
    try:
        database.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        if may_retry and error.sqlite_errorname.startswith("SQLITE_BUSY"):
            return False
        raise
    return True


def _partitions(database: sqlite3.Connection, topic: str) -> list[int]:
    rows = database.execute(
        "SELECT id FROM partitions WHERE topic = ? ORDER BY number", [topic]
    ).fetchall()
    if not rows:
        raise Unavailable(f"the embedded log has no topic {topic}: run `driftseal init`")
    return [partition for (partition,) in rows]


def _delete(database: sqlite3.Connection, partition: int, before_offset: int) -> None:
    base = partition << _OFFSET_BITS
    database.execute(
        "DELETE FROM records WHERE place >= ? AND place < ?", [base, base + before_offset]
    )


def _turn_file(path: Path, group: str) -> TextIO:
    return path.with_suffix(f".{group}.lock").open("w")


def _locks(file: TextIO, kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class EmbeddedLog:
    def __init__(self, topics: Topics, path: Path) -> None:
        self.topics, self._path = topics, path

    def create_topics(self, partitions: int) -> None:
        with _answering(), no_fork, closing(_connect(self._path)) as database:
            database.executescript(_TABLES)
        with _transaction(self._path) as database:
            existing = {topic for (topic,) in database.execute("SELECT topic FROM partitions")}
            if not existing:
                database.execute(f"PRAGMA user_version = {secrets.randbits(31)}")
            wanted = [
                (topic, number)
                for topic in self.topics
                if topic not in existing
                for number in range(partitions)
            ]
            database.executemany(
                "INSERT INTO partitions (topic, number, next_offset) VALUES (?, ?, 0)", wanted
            )

    def partitions(self, topic: str, patience: float = 15) -> int:
        with _answering(), no_fork, closing(_connect(self._path)) as database:
            return len(_partitions(database, topic))

    def identity(self, topic: str) -> str:
        """Topics go only with the whole file."""
        with _answering(), no_fork, closing(_connect(self._path)) as database:
            _partitions(database, topic)
            return str(database.execute("PRAGMA user_version").fetchone()[0])

    def progress(self, group: str, topics: Sequence[str]) -> Progress:
        query = """
            SELECT topic, number, next_offset, coalesce(offset, 0) FROM partitions
            LEFT JOIN commits ON partition = id AND reader_group = ? WHERE topic IN (SELECT value FROM json_each(?))
        """
        with _answering(), no_fork, closing(_connect(self._path)) as database:
            rows = database.execute(query, [group, json.dumps(topics)]).fetchall()
        written = sum(end for _, _, end, _ in rows)
        commits = {(topic, partition): offset for topic, partition, _, offset in rows}
        with _turn_file(self._path, group) as turn:
            readers = 0 if _locks(turn, fcntl.LOCK_SH) else 1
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
            _delete(database, _partitions(database, topic)[partition], offset)


class EmbeddedWriter:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._queued: list[tuple[str, str | None, Sequence[bytes], int | None]] = []

    def send(
        self, topic: str, key: str | None, values: Sequence[bytes], partition: int | None = None
    ) -> None:
        self._queued.append((topic, key, values, partition))

    def flush(self) -> None:
        queued, self._queued = self._queued, []
        if not queued:
            return
        try:
            with _transaction(self._path) as database:
                for topic, key, values, number in queued:
                    ids = _partitions(database, topic)
                    self._append(
                        database,
                        ids[home_partition(key or "", len(ids)) if number is None else number],
                        key,
                        values,
                    )
        except Unavailable as error:
            raise Undelivered(
                str(error), [value for _, _, values, _ in queued for value in values]
            ) from error

    @staticmethod
    def _append(
        database: sqlite3.Connection, partition: int, key: str | None, values: Sequence[bytes]
    ) -> None:
        advance = (
            "UPDATE partitions SET next_offset = next_offset + ? WHERE id = ? RETURNING next_offset"
        )
        [(end,)] = database.execute(advance, [len(values), partition]).fetchall()
        first, appended, encoded_key = (
            (partition << _OFFSET_BITS) + end - len(values),
            now(),
            key and key.encode(),
        )
        records = (
            (place, appended, encoded_key, value) for place, value in enumerate(values, first)
        )
        database.executemany("INSERT INTO records VALUES (?, ?, ?, ?)", records)


class EmbeddedReader:
    @_answering()
    def __init__(self, path: Path, group: str, topics: Sequence[str], owner: Owner | None) -> None:
        self._path, self._group, self._owner = path, group, owner
        self._database = _connect(path)
        self._ids = {
            (topic, n): id
            for topic in topics
            for n, id in enumerate(_partitions(self._database, topic))
        }
        self._turn = _turn_file(path, group)
        self._positions: dict[tuple[str, int], int] = {}

    @_answering()
    def poll(self, timeout: float, most: int = RECORDS_PER_POLL) -> list[Batch]:
        deadline = time.monotonic() + timeout
        while True:
            if not self._positions:
                self._join()
            batches = [batch for place in self._positions if (batch := self._read(place, most))]
            if batches or time.monotonic() >= deadline:
                return batches
            time.sleep(_IDLE_SECONDS)

    def _join(self) -> None:
        if not _locks(self._turn, fcntl.LOCK_EX):
            return
        query = "SELECT partition, offset FROM commits WHERE reader_group = ?"
        committed = dict(self._database.execute(query, [self._group]).fetchall())
        self._positions = {
            place: self._owner.take(place[1]) if self._owner else committed.get(id, 0)
            for place, id in self._ids.items()
        }

    def _read(self, place: tuple[str, int], most: int) -> Batch | None:
        base, position = self._ids[place] << _OFFSET_BITS, self._positions[place]
        query = "SELECT place, time, key, value FROM records WHERE place >= ? AND place < ? ORDER BY place LIMIT ?"
        rows = self._database.execute(
            query, [base + position, base + (1 << _OFFSET_BITS), most]
        ).fetchall()
        if not rows:
            return None
        places, times, keys, values = zip(*rows, strict=True)
        batch = Batch(
            *place,
            np.array(places) - base,
            np.array(times),
            keys,
            list(values),
            places[0] - base - position,
        )
        self._positions[place] = batch.next_offset
        return batch

    def hold(self) -> None:
        """The lock file keeps this reader's turn."""

    def commit(self, topic: str, partition: int, offset: int) -> None:
        id = self._ids[topic, partition]
        base = id << _OFFSET_BITS
        with suppress(Unavailable), _transaction(self._path) as database:
            database.execute(
                "INSERT OR REPLACE INTO commits VALUES (?, ?, ?)", [id, self._group, offset]
            )
            [(read_by_all,)] = database.execute(
                "SELECT min(offset) FROM commits WHERE partition = ?", [id]
            ).fetchall()
            query = "SELECT place FROM records WHERE place >= ? AND place < ? AND time > ? ORDER BY place LIMIT 1"
            recent = database.execute(
                query, [base, base + read_by_all, now() - _KEEP_READ_RECORDS]
            ).fetchone()
            _delete(database, id, recent[0] - base if recent else read_by_all)

    def close(self) -> None:
        if self._owner:
            for _, partition in self._positions:
                self._owner.drop(partition)
        self._database.close()
        self._turn.close()
