"""Connections, transactions and migrations."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from sqlalchemy import ColumnElement, Connection, Insert, Table, create_engine, exc, make_url, text
from sqlalchemy.dialects import postgresql, sqlite

from driftseal.contracts.errors import BadInput, Unavailable
from driftseal.contracts.settings import Settings

_MIGRATION_LOCK = 0x5EA1
_one_migration = threading.Lock()  # Alembic keeps its context in a global


class Database:
    def __init__(self, url: str) -> None:
        try:
            address = make_url(url)
        except (exc.ArgumentError, ValueError):
            raise BadInput(
                "DRIFTSEAL_DATABASE must be a URL such as postgresql://user:password@host/driftseal"
            ) from None
        self._embedded = address.get_backend_name() == "sqlite"
        if not self._embedded:
            address = address.set(drivername="postgresql+psycopg")
        options = {"timeout": 30, "isolation_level": None} if self._embedded else {"connect_timeout": 10}
        self.engine = create_engine(address, connect_args=options, hide_parameters=True)

    @classmethod
    def open(cls, settings: Settings) -> Self:
        url = settings.database.get_secret_value() if settings.database else None
        return cls(url or f"sqlite:///{settings.in_home('findings.sqlite')}")

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        try:
            with self.engine.begin() as connection:
                yield connection
        except (exc.OperationalError, exc.InterfaceError, exc.ProgrammingError) as error:
            cause = str(error.orig).splitlines()[0]
            if "no such table" in cause or getattr(error.orig, "sqlstate", None) == "42P01":
                raise BadInput("the database has no tables yet: run `driftseal init`") from error
            if isinstance(error, exc.ProgrammingError):
                raise
            raise Unavailable(f"the database: {cause}") from error
        except exc.TimeoutError as error:
            raise Unavailable("the database: every connection is busy") from error

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self.reading() as connection:
            if self._embedded:  # SQLite has no row locks, so a writer takes the whole database
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def migrate(self) -> None:
        from alembic import command
        from alembic.config import Config

        if self._embedded:
            with self.reading() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        with _one_migration, self.writing() as connection:
            if not self._embedded:
                connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _MIGRATION_LOCK})
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
            command.upgrade(config, "head")

    def close(self) -> None:
        self.engine.dispose()


def insert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An insert that can be told what to do on a conflict."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def upsert(connection: Connection, table: Table, where: ColumnElement[bool] | None = None) -> Insert:
    """An insert that replaces the row with its key."""
    statement = insert(connection, table)
    return statement.on_conflict_do_update(index_elements=table.primary_key, set_=dict(statement.excluded), where=where)
