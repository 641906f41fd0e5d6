"""The tables. Signed documents stay in the evidence store, and a row names one by its digest."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Subquery,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    false,
    func,
    select,
    text,
)
from sqlalchemy.dialects.postgresql import JSONB

from driftseal.infra.database.json_rows import elements


class Instant(TypeDecorator[datetime]):
    """Always UTC, though SQLite keeps no zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return None if value is None else value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        if value is None:
            return None
        if value.tzinfo is None:
            return value.replace(tzinfo=UTC)
        return value.astimezone(UTC)


Json = JSON().with_variant(JSONB(), "postgresql")
Serial = BigInteger().with_variant(Integer(), "sqlite")
metadata = MetaData()
_IS_DUE = text("due_at IS NOT NULL")


def _required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind) for name in names]


def _window_key() -> list[Column[Any]]:
    return [
        Column("monitor", Text, primary_key=True),
        Column("sequence", BigInteger, primary_key=True),
    ]


def _window_bounds() -> list[Column[Any]]:
    return [*_required(Instant, "window_start", "window_end"), *_required(Integer, "revision")]


def _counts() -> list[Column[Any]]:
    return [
        *_required(BigInteger, "received", "stored", "duplicate", "too_late", "lost"),
        *_required(Json, "rejected"),
    ]


monitors = Table(
    "monitors",
    metadata,
    Column("name", Text, primary_key=True),
    Column("policy", Text),  # the digest of the newest
    Column("policy_version", Integer),
    Column("due_at", Instant, index=True),  # when the next result is overdue
    Column("tracks", Json),
    Column("condition", Text),  # the worst among its cases that have not recovered
    Column("last_status", Text),  # of its newest span
    Column("last_since", Instant),
    Column("last_until", Instant),
    Column("stage", Text),  # learning, paused or retired. Null while it is checked as usual.
    Column("learning_since", Instant),  # the start of its first window with rows to learn from
)

# Each monitor's running counts of envelopes, in each partition.
accounts = Table(
    "accounts",
    metadata,
    Column("monitor", Text, primary_key=True),  # empty for records that name no monitor
    Column("partition", Integer, primary_key=True),
    *_required(BigInteger, "log_offset", "open"),
    *_counts(),
    *_required(Json, "last_rejected_offsets"),
    Column("timed_out", BigInteger, nullable=False, server_default="0"),
    Column("lagging", Json, nullable=False, server_default="{}"),
)

windows = Table(
    "windows",
    metadata,
    *_window_key(),
    *_window_bounds(),
    *_required(Text, "digest", "completeness"),
    *_counts(),
    Column("due_at", Instant),  # null once its verdict has come
    Column("signed", LargeBinary),  # only in a row of 0.1.0
    Column("lost_at_least", BigInteger, nullable=False, server_default="0"),
    Column("lost_at_most", BigInteger),  # null where nothing bounds it
    Index("ix_windows_span", "monitor", "window_start", "revision"),
    Index("ix_windows_due_at", "due_at", postgresql_where=_IS_DUE, sqlite_where=_IS_DUE),
)

verdicts = Table(
    "verdicts",
    metadata,
    *_window_key(),
    *_window_bounds(),
    *_required(Text, "digest", "control_status", "finding_status"),
    Column("signed", LargeBinary),  # only in a row of 0.1.0, or if the store may lack it
    Column("results", Json, nullable=False, server_default="[]"),  # see `results` below
)


def _unpacked_results() -> Subquery:
    verdict = verdicts.alias("judged")
    packed = elements(verdict.c.results).c.value
    return select(
        *verdict.c["monitor", "sequence", "window_start", "window_end", "revision"],
        verdict.c.control_status.label("verdict_control_status"),
        verdict.c.finding_status.label("verdict_finding_status"),
        packed[0].as_string().label("segment"),
        packed[1].as_string().label("check_name"),
        packed[2].as_float().label("effect"),
        packed[3].label("features"),
        func.coalesce(packed[4].as_string(), "PASS").label("control_status"),
        func.coalesce(packed[5].as_string(), "NO_FINDING").label("finding_status"),
        packed[6].as_string().label("reason"),
    ).subquery("results")


# A row for each check on each segment. As a table, with indexes, it took most of a window's bytes.
results = _unpacked_results()

# Each monitor's newest signed summary of the windows that retention has deleted.
summaries = Table(
    "summaries",
    metadata,
    Column("monitor", Text, primary_key=True),
    *_required(BigInteger, "number"),
    *_required(Text, "digest"),
    *_required(Json, "folded"),  # the first and last sequence of each stretch
    *_required(Json, "totals"),
)

# One row, once retention has begun a round.
retention = Table(
    "retention",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("history_before", Instant),  # a trigger lets only earlier lines be deleted
    Column("last_round", Json),
)

# Runs of adjacent windows with one verdict, so that a month of a monitor is a few rows.
spans = Table(
    "spans",
    metadata,
    Column("monitor", Text, primary_key=True),
    Column("since", Instant, primary_key=True),
    Column("revision", Integer, primary_key=True),
    *_required(Instant, "until"),
    *_required(Text, "finding_status"),
    Index("ix_spans_until", "monitor", "until"),
)

# Records of the internal topics that failed verification, or could not be stored.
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
    *_required(
        Text, "monitor", "segment", "check_name", "condition", "severity", "summary", "status"
    ),
    *_required(Instant, "since", "until", "opened_at", "updated_at"),
    *_required(Integer, "windows", "priority"),
    *_required(Json, "features", "labels"),
    *_optional(Text, "reason", "assignee", "resolution", "team"),
    *_optional(Double, "effect", "snoozed_effect"),
    *_optional(BigInteger, "sequence", "led_by"),
    *_required(Text, "words"),  # what a search looks in, in lower case
    Column("snoozed_until", Instant, index=True),
    Column("faults", Json, nullable=False, server_default="[]"),
    Index("ix_cases_led_by", "led_by"),
    UniqueConstraint("monitor", "segment", "check_name", name="uq_cases_key"),
    Index("ix_cases_queue", "priority", "id"),
    Index("ix_cases_kind", "check_name", "condition"),
)

# Triggers refuse to change a row, or to remove one before retention may.
history = Table(
    "history",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("case_id", BigInteger, ForeignKey("cases.id"), nullable=False, index=True),
    *_required(Instant, "at"),
    *_required(Text, "uid", "action"),
    *_required(Boolean, "alert"),
    *_optional(Text, "actor", "note"),
    Column("press", Text, index=True),  # of the button on a page that made this line
    Column("earlier", Json),  # what people had done about the case until then
)

# A row is written with the change that it tells of, and removed once its destination has taken it.
outbox = Table(
    "outbox",
    metadata,
    Column("id", Serial, primary_key=True),
    *_required(Text, "destination"),  # empty until the event is routed
    Column("case_id", BigInteger),  # null in a heartbeat
    *_required(Json, "event"),
    *_required(Instant, "queued_at", "due_at"),
    *_required(Integer, "refusals"),
    Index("ix_outbox_order", "destination", "id"),
    Index("ix_outbox_case", "destination", "case_id", "id"),
    sqlite_autoincrement=True,  # an id is never used again, though the table is often empty
)

destinations = Table(
    "destinations",
    metadata,
    Column("name", Text, primary_key=True),
    *_required(BigInteger, "delivered", "failures"),
    *_optional(Instant, "delivered_at", "failed_at"),
    Column("error", Text),  # the last
    Column("is_removed", Boolean, nullable=False, server_default=false()),  # from the routes file
)

# How far the topics have been stored. If that is behind the commits, a backup was restored.
positions = Table(
    "positions",
    metadata,
    Column("topic", Text, primary_key=True),
    Column("partition", Integer, primary_key=True),
    *_required(BigInteger, "next_offset"),
)

# Each restore that was noticed, and the id at which cases then resumed.
restores = Table(
    "restores",
    metadata,
    Column("first_case_id", BigInteger, primary_key=True, autoincrement=False),
    *_required(Instant, "noticed_at"),
)

leases = Table(
    "leases",
    metadata,
    Column("name", Text, primary_key=True),
    *_required(Text, "holder"),
    *_required(Instant, "until"),
)

tokens = Table(
    "tokens",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("digest", Text, nullable=False, unique=True),  # of the secret, which is never kept
    *_required(Text, "name", "role"),
    *_required(Json, "monitors"),
    *_required(Boolean, "session"),  # a browser's
    Column("parent", BigInteger),  # the token that a session was opened with
    *_required(Instant, "created_at"),
    *_optional(Instant, "expires_at", "revoked_at"),
    sqlite_autoincrement=True,
)

# The gateway's: the time that it first gave a row, so that a retry lands in the same window.
stamps = Table(
    "stamps",
    metadata,
    Column("key", BigInteger, primary_key=True, autoincrement=False),
    *_required(BigInteger, "event_time"),
    Column("kept_at", BigInteger, nullable=False, index=True),
)

# The gateway's: sanitized KServe events that wait for their other half.
halves = Table(
    "halves",
    metadata,
    Column("monitor", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    *_optional(LargeBinary, "request", "response"),
    Column("kept_at", BigInteger, nullable=False, index=True),
)
