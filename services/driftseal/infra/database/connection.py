"""Connections, transactions and migrations."""

import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Self

from sqlalchemy import ColumnElement, Connection, Engine, Insert, Table, create_engine, exc, text
from sqlalchemy.dialects import postgresql, sqlite

from driftseal.contracts.errors import BadInput, Unavailable
from driftseal.contracts.settings import Settings

REVISION = "0008"  # of the newest migration

_MIGRATION_LOCK = 0x5EA1
_one_migration = threading.Lock()  # Alembic keeps its context in a global
_POSTGRES_SCHEME = re.compile(r"^postgres(ql)?(\+\w+)?://")
_URL_FORM = "DRIFTSEAL_DATABASE must be a URL such as postgresql://user:password@host/driftseal"
_NO_TABLES = "the database has no tables yet: run `driftseal init`"
# Postgres's SQLSTATE codes.
_UNDEFINED_TABLE = "42P01"
_READ_ONLY = "25006"
_REFUSED_BY_TRIGGER = "P0001"
_NOT_PERMITTED = "42501"
# pg_restore drops the foreign keys first and adds them last, so without them it is at work.
_RESTORE_UNDER_WAY = """
    SELECT to_regclass('alembic_version') IS NOT NULL AND NOT EXISTS (
        SELECT FROM pg_constraint WHERE conrelid = to_regclass('history') AND contype = 'f'
    )
"""


class Database:
    """Any use may raise `Unavailable`. The first brings an earlier release's tables up to date."""

    def __init__(self, url: str) -> None:
        self._embedded = url.startswith("sqlite")
        self.engine = _sqlite_engine(url) if self._embedded else _postgres_engine(url)
        self._is_current = False

    @classmethod
    def open(cls, settings: Settings) -> Self:
        """The one that DRIFTSEAL_DATABASE names, or else SQLite in the home folder."""
        url = settings.database.get_secret_value() if settings.database else None
        return cls(url or f"sqlite:///{settings.in_home('findings.sqlite')}")

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A transaction for queries."""
        self._require_current()
        with self._transaction() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that commits when the block ends without an error."""
        with self.reading() as connection:
            self._lock_if_embedded(connection)
            yield connection

    def migrate(self) -> None:
        """Makes the tables, or brings them up to date."""
        from alembic import command, config  # noqa: PLC0415 (slow to import, and seldom needed)

        if self._embedded:
            with self._transaction() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        with _one_migration, self._transaction() as connection:
            self._lock_if_embedded(connection)
            if not self._embedded:
                connection.execute(text(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"))
            options = config.Config(attributes={"connection": connection})
            scripts = Path(__file__).with_name("migrations")
            options.set_main_option("script_location", str(scripts).replace("%", "%%"))
            command.upgrade(options, "head")

    def close(self) -> None:
        self.engine.dispose()

    def _require_current(self) -> None:
        if self._is_current:
            return
        with self._transaction() as connection:
            revision = connection.scalar(text("SELECT version_num FROM alembic_version")) or ""
        if revision > REVISION:
            raise BadInput(f"a later release has changed the database, to revision {revision}")
        if revision < REVISION:
            self.migrate()
        self._is_current = True

    def _lock_if_embedded(self, connection: Connection) -> None:
        if self._embedded:  # SQLite has no row locks, so a writer takes the whole database
            connection.exec_driver_sql("BEGIN IMMEDIATE")

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        try:
            with ExitStack() as stack:
                try:
                    connection = self._begin(stack)
                except exc.DBAPIError as error:
                    if not error.connection_invalidated:
                        raise
                    connection = self._begin(stack)  # the server has restarted since the last use
                yield connection
        except (exc.DataError, exc.IntegrityError):
            raise  # the statement is at fault, and trying again would not help
        except exc.DBAPIError as error:
            state = getattr(error.orig, "sqlstate", None)
            if state == _REFUSED_BY_TRIGGER:
                raise
            self._is_current = False
            if state == _READ_ONLY:
                self.engine.dispose()  # after a failover, only a new connection finds the primary
            raise Unavailable(_explain(error, state)) from error
        except exc.TimeoutError as error:
            raise Unavailable("the database: every connection is busy") from error

    def _begin(self, stack: ExitStack) -> Connection:
        """Starts a transaction that ends with `stack`. A failed start leaves nothing on it."""
        with ExitStack() as attempt:
            connection = attempt.enter_context(self.engine.begin())
            if not self._embedded and connection.exec_driver_sql(_RESTORE_UNDER_WAY).scalar():
                self._is_current = False
                raise Unavailable("the database: its tables are not whole, as during a restore")
            stack.push(attempt.pop_all())
        return connection


def _explain(error: exc.DBAPIError, state: str | None) -> str:
    cause = str(error.orig).splitlines()[0]
    if state == _UNDEFINED_TABLE or "no such table" in cause:  # SQLite has no code for it
        return _NO_TABLES
    if state == _NOT_PERMITTED:
        cause += ". After an upgrade, run `driftseal init` as the tables' owner"
    return f"the database: {cause}"


def _sqlite_engine(url: str) -> Engine:
    options = {"timeout": 30, "isolation_level": None}
    try:
        return create_engine(url, connect_args=options, hide_parameters=True)
    except (exc.ArgumentError, ValueError):
        raise BadInput(_URL_FORM) from None


def _postgres_engine(url: str) -> Engine:
    """libpq reads the URL itself, so all that it takes works, such as several hosts."""
    import psycopg  # noqa: PLC0415 (slow to import, and SQLite is the default)

    if not _POSTGRES_SCHEME.match(url):
        raise BadInput(_URL_FORM)
    try:
        given = psycopg.conninfo.conninfo_to_dict(_POSTGRES_SCHEME.sub("postgresql://", url))
    except psycopg.ProgrammingError as error:
        # Any other of libpq's messages may quote the password.
        unknown = re.search(r'invalid URI query parameter: "(\w{1,40})"', str(error))
        cause = f"libpq has no option {unknown[1]}" if unknown else "libpq cannot read this one"
        raise BadInput(f"{_URL_FORM}: {cause}") from None
    defaults: dict[str, str | int | None] = {"connect_timeout": 10}
    has_several_hosts = "," in str(given.get("host"))
    if has_several_hosts:
        defaults["target_session_attrs"] = "read-write"
    address = psycopg.conninfo.make_conninfo("", **(defaults | given))
    # No prepared statements, since a pooler may give each transaction another session.
    connect = partial(psycopg.connect, address, prepare_threshold=None)
    return create_engine("postgresql+psycopg://", creator=connect, hide_parameters=True)


def server_time(connection: Connection) -> datetime | None:
    """By Postgres's own clock. SQLite has none but this machine's."""
    if connection.dialect.name == "sqlite":
        return None
    moment: datetime = connection.exec_driver_sql("SELECT now()").scalar_one()
    return moment.astimezone(UTC)


def insert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An insert that can be told what to do on a conflict."""
    if connection.dialect.name == "sqlite":
        return sqlite.insert(table)
    return postgresql.insert(table)


def upsert(
    connection: Connection, table: Table, where: ColumnElement[bool] | None = None
) -> Insert:
    """An insert that replaces any row with the same key, if that row meets `where`."""
    statement = insert(connection, table)
    return statement.on_conflict_do_update(
        index_elements=table.primary_key, set_=dict(statement.excluded), where=where
    )
