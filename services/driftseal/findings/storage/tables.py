"""The tables. Signed documents are kept as the bytes that were signed; the other columns are for queries."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    DateTime,
    Dialect,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
)
from sqlalchemy.dialects.postgresql import JSONB


class Instant(TypeDecorator[datetime]):
    """Always UTC, though SQLite keeps no zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)


Json = JSON().with_variant(JSONB(), "postgresql")
Serial = BigInteger().with_variant(Integer(), "sqlite")
metadata = MetaData()


def _required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def _of_window() -> list[Column[Any]]:
    return [Column("monitor", Text, primary_key=True), Column("sequence", BigInteger, primary_key=True)]


def _span() -> list[Column[Any]]:
    return [*_required(Instant, "window_start", "window_end"), *_required(Integer, "revision")]


def _counts() -> list[Column[Any]]:
    return [*_required(BigInteger, "received", "stored", "duplicate", "too_late", "lost"), *_required(Json, "rejected")]


monitors = Table(
    "monitors",
    metadata,
    Column("name", Text, primary_key=True),
    Column("policy", Text),  # the digest of the newest
    Column("policy_version", Integer),
    Column("due_at", Instant, index=True),  # when the next result is overdue
    Column("tracks", Json),
)

accounts = Table(
    "accounts",
    metadata,
    Column("monitor", Text, primary_key=True),  # empty for records that name no monitor
    Column("partition", Integer, primary_key=True),
    *_required(BigInteger, "log_offset", "open"),
    *_counts(),
    *_required(Json, "last_rejected_offsets"),
)

windows = Table(
    "windows",
    metadata,
    *_of_window(),
    *_span(),
    *_required(Text, "digest", "completeness"),
    *_counts(),
    Column("due_at", Instant, index=True),  # null once its verdict has come
    *_required(LargeBinary, "signed"),
    Index("ix_windows_span", "monitor", "window_start", "revision"),
)

verdicts = Table(
    "verdicts",
    metadata,
    *_of_window(),
    *_span(),
    *_required(Text, "digest", "manifest", "control_status", "finding_status"),
    *_required(LargeBinary, "signed"),
)

results = Table(
    "results",
    metadata,
    *_of_window(),
    Column("segment", Text, primary_key=True),
    Column("check_name", Text, primary_key=True),
    *_span(),
    *_required(Text, "control_status", "finding_status"),
    *_required(Json, "detail"),  # the result without its charts
)

refusals = Table(
    "refusals",
    metadata,
    Column("topic", Text, primary_key=True),
    Column("partition", Integer, primary_key=True),
    Column("log_offset", BigInteger, primary_key=True),
    *_required(Text, "monitor", "reason"),
)

cases = Table(
    "cases",
    metadata,
    Column("id", Serial, primary_key=True),
    *_required(Text, "monitor", "segment", "check_name", "condition"),
    *_required(Instant, "since", "until", "updated_at"),
    *_required(Integer, "windows"),
    *_required(Json, "features"),
    Column("reason", Text),
    UniqueConstraint("monitor", "segment", "check_name", name="uq_cases_key"),
)
