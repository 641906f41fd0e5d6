"""The database: one set of tables and queries for Postgres and SQLite."""

from driftseal.infra.database.connection import Database

__all__ = ["Database"]
