"""The database: one set of tables and queries for Postgres and SQLite."""

from driftseal.findings.storage.database import Database

__all__ = ["Database"]
