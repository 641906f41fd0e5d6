"""Verified results, coverage counts and cases, in Postgres or SQLite."""
